#include "workers/pool/resources.hpp"

#include <dlfcn.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <fstream>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "base/tensor/shape.hpp"
#include "base/text/parse.hpp"

namespace stoker {
namespace {

namespace fs = std::filesystem;

/// Past this, more workers only add memory: one thread collates for all of them.
constexpr int kMostDefaultWorkers = 64;
constexpr int kCoresForTheLoop = 2;

/// A worker takes three descriptors. Two loaders should leave the host over half of its limit.
constexpr std::size_t kFilesForEachWorker = 16;

/// The variables for a rank and for the number of ranks, the innermost launcher first. Slurm gives
/// its second only to the tasks of srun, and not to the script that sbatch runs.
constexpr auto kVariables = std::to_array<std::pair<std::string_view, std::string_view>>(
    {{"RANK=", "WORLD_SIZE="},
     {"OMPI_COMM_WORLD_RANK=", "OMPI_COMM_WORLD_SIZE="},
     {"PMI_RANK=", "PMI_SIZE="},
     {"SLURM_PROCID=", "SLURM_STEP_NUM_TASKS="}});

/// The rest of the first entry that has this start, or nothing.
std::string value_in(const fs::path& file, std::string_view start, char separator) {
  std::ifstream in(file);
  for (std::string entry; std::getline(in, entry, separator);) {
    if (entry.starts_with(start)) return entry.substr(start.size());
  }
  return {};
}

/// The rank and the number of ranks that a process was started with, or two empty texts.
std::pair<std::string, std::string> rank_of(const fs::path& process) {
  for (const auto& [rank_name, world_name] : kVariables) {
    std::string rank = value_in(process / "environ", rank_name, '\0');
    if (rank.empty()) continue;
    std::string world = value_in(process / "environ", world_name, '\0');
    if (!world.empty()) return {std::move(rank), std::move(world)};
  }
  return {};
}

/// The nth word of a file, if it is a positive number. "max" and -1 mean no limit.
std::optional<double> number_in(const fs::path& file, int word = 0) {
  std::ifstream in(file);
  std::string text;
  for (int i = 0; i <= word; ++i) in >> text;
  const auto value = parse_number<std::int64_t>(text);
  if (!in || !value || *value <= 0) return std::nullopt;
  return static_cast<double>(*value);
}

template <class T>
void lower(std::optional<T>& limit, T value) {
  limit = std::min(limit.value_or(value), value);
}

void read_group(const fs::path& group, bool shared, CgroupLimits& limits) {
  auto quota = number_in(group / "cpu.max");
  auto period = number_in(group / "cpu.max", 1);
  if (!quota) {
    quota = number_in(group / "cpu.cfs_quota_us");
    period = number_in(group / "cpu.cfs_period_us");
  }
  if (quota && period) lower(limits.cores, *quota / *period);
  for (const char* const file : {"memory.max", "memory.limit_in_bytes"}) {
    const auto bytes = number_in(group / file);
    if (!bytes || *bytes >= 0x1p60) continue;
    lower(limits.memory_bytes, static_cast<std::size_t>(*bytes));
    if (shared) lower(limits.shared_memory_bytes, static_cast<std::size_t>(*bytes));
  }
}

void add_affinity_of(pid_t task, cpu_set_t& cores) {
  cpu_set_t more;
  if (::sched_getaffinity(task, sizeof more, &more) == 0) CPU_OR(&cores, &cores, &more);
}

/// With binding on, an OpenMP runtime confines the first thread to one place as it loads. Its
/// places are made from the cores that the process had before.
void add_openmp_places(void* library, cpu_set_t& cores) {
  const auto places = reinterpret_cast<int (*)()>(::dlsym(library, "omp_get_num_places"));
  const auto size = reinterpret_cast<int (*)(int)>(::dlsym(library, "omp_get_place_num_procs"));
  const auto list =
      reinterpret_cast<void (*)(int, int*)>(::dlsym(library, "omp_get_place_proc_ids"));
  if (places == nullptr || size == nullptr || list == nullptr) return;
  for (int place = 0; place < places(); ++place) {
    std::vector<int> ids(to_size(size(place)));
    list(place, ids.data());
    for (const int id : ids) CPU_SET(to_size(id), &cores);
  }
}

bool openmp_may_bind() {
  const auto names = {"OMP_PROC_BIND", "OMP_PLACES", "GOMP_CPU_AFFINITY", "KMP_AFFINITY"};
  return std::ranges::any_of(names, [](const char* name) { return std::getenv(name) != nullptr; });
}

cpu_set_t affinity_of_process() {
  cpu_set_t cores;
  CPU_ZERO(&cores);
  add_affinity_of(0, cores);
  add_affinity_of(::getpid(), cores);
  if (!openmp_may_bind()) return cores;
  add_openmp_places(RTLD_DEFAULT, cores);
  for (const char* const name : {"libgomp.so.1", "libomp.so", "libomp.so.5", "libiomp5.so"}) {
    if (void* const library = ::dlopen(name, RTLD_NOW | RTLD_NOLOAD)) {
      add_openmp_places(library, cores);
      ::dlclose(library);
    }
  }
  // For a runtime under any other name, use the cores that its threads are bound to.
  std::error_code ignored;
  for (const auto& task : fs::directory_iterator("/proc/self/task", ignored)) {
    add_affinity_of(parse_number<pid_t>(task.path().filename().native()).value_or(0), cores);
  }
  return cores;
}

/// The folders of a process's control groups and of those above them.
std::set<fs::path> groups_of(const fs::path& root, const std::string& process) {
  std::set<fs::path> groups;
  std::ifstream lines(root / "proc" / process / "cgroup");
  // Each line is "id:controllers:path"; version 2 names no controllers.
  for (std::string line; std::getline(lines, line);) {
    const std::size_t first = line.find(':');
    const std::size_t second = line.find(':', first + 1);
    if (second == std::string::npos) continue;
    fs::path group = root / "sys/fs/cgroup" / line.substr(first + 1, second - first - 1);
    groups.insert(group);
    for (const fs::path& part : fs::path(line.substr(second + 1)).relative_path()) {
      groups.insert(group /= part);
    }
  }
  return groups;
}

}  // namespace

pid_t find_launcher(const fs::path& root) {
  fs::path process = root / "proc/self";
  const auto own = rank_of(process);
  for (;;) {
    const std::string parent = value_in(process / "status", "PPid:\t", '\n');
    const pid_t pid = parse_number<pid_t>(parent).value_or(0);
    process = root / "proc" / parent;
    if (pid == 0 || own.first.empty() || rank_of(process) != own) return pid;
  }
}

CgroupLimits read_cgroup_limits(const fs::path& root) {
  CgroupLimits limits;
  const std::set<fs::path> shared = groups_of(root, std::to_string(find_launcher(root)));
  for (const fs::path& group : groups_of(root, "self")) {
    read_group(group, shared.contains(group), limits);
  }
  return limits;
}

Resources Resources::of_this_process() {
  Resources resources;
  resources.affinity = affinity_of_process();
  resources.cores = std::max(1, CPU_COUNT(&resources.affinity));
  cpu_set_t with_launcher = resources.affinity;
  add_affinity_of(find_launcher(), with_launcher);
  resources.launcher_cores = std::max(1, CPU_COUNT(&with_launcher));
  resources.cgroup = read_cgroup_limits();
  resources.memory_bytes = to_size(::sysconf(_SC_PHYS_PAGES)) * to_size(::sysconf(_SC_PAGESIZE));
  rlimit files{};
  ::getrlimit(RLIMIT_NOFILE, &files);
  resources.open_files = files.rlim_cur;
  return resources;
}

// A launcher that binds each rank to cores of its own has already divided them.
int Resources::cores_for_each(int ranks) const {
  double shared = launcher_cores;
  if (cgroup.cores) shared = std::min(shared, std::ceil(*cgroup.cores));
  return std::min(static_cast<int>(shared) / ranks, cores);
}

int Resources::spare_cores(int ranks) const {
  return std::max(0, cores_for_each(ranks) - kCoresForTheLoop);
}

int Resources::default_workers(int ranks) const {
  const auto by_files = static_cast<int>(
      std::min<std::size_t>(open_files / kFilesForEachWorker, kMostDefaultWorkers));
  return std::max(1, std::min(cores_for_each(ranks), by_files));
}

MemoryShare Resources::memory_for_each(int ranks) const {
  const std::size_t shared =
      std::min(memory_bytes, cgroup.shared_memory_bytes.value_or(memory_bytes));
  const std::size_t each = shared / to_size(ranks);
  const std::size_t own = cgroup.memory_bytes.value_or(memory_bytes);
  return own < each ? MemoryShare{own, own} : MemoryShare{each, shared};
}

}  // namespace stoker
