// What the pool gets from the operating system: limits and processes.

#include <fcntl.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <thread>

#include "base/tensor/shape.hpp"
#include "stoker/errors.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/scratch.hpp"
#include "workers/pool/process.hpp"
#include "workers/pool/resources.hpp"

namespace {

using namespace stoker;

Process shell(const std::string& script, std::span<const int> descriptors = {}) {
  return {"/bin/sh", {"-c", script}, worker_environment(), descriptors};
}

Exit exit_of(const std::string& script, std::span<const int> descriptors = {}) {
  Process process = shell(script, descriptors);
  REQUIRE(process.wait(30));
  return process.end();
}

Resources machine(int cores, int launcher_cores) {
  return {.cores = cores, .launcher_cores = launcher_cores, .cgroup = {}, .open_files = 1 << 20};
}

/// This process and its ancestors, nearest first and numbered from 11, by their environments.
void write_family(const test::ScratchFolder& root, std::vector<std::string> environments) {
  for (std::size_t i = 0; i < environments.size(); ++i) {
    const std::string folder = "proc/" + (i == 0 ? "self" : std::to_string(10 + i));
    const std::size_t parent = i + 1 < environments.size() ? 11 + i : 0;
    std::ranges::replace(environments[i], ' ', '\0');
    root.write(folder + "/environ", environments[i]);
    root.write(folder + "/status", "Name:\tsh\nPPid:\t" + std::to_string(parent) + "\n");
  }
}

pid_t launcher_in(std::vector<std::string> environments) {
  const test::ScratchFolder root;
  write_family(root, std::move(environments));
  return find_launcher(root.path());
}

}  // namespace

TEST_CASE("version 2 limits are the least of the group and those above it") {
  const test::ScratchFolder root;
  root.write("proc/self/cgroup", "0::/jobs/a:b\n");
  root.write("sys/fs/cgroup/jobs/cpu.max", "250000 100000\n");
  root.write("sys/fs/cgroup/jobs/memory.max", "max\n");
  root.write("sys/fs/cgroup/jobs/a:b/cpu.max", "800000 100000\n");
  root.write("sys/fs/cgroup/jobs/a:b/memory.max", "1073741824\n");
  root.write("sys/fs/cgroup/jobs/other/memory.max", "4096\n");
  const CgroupLimits limits = read_cgroup_limits(root.path());
  CHECK(limits.cores.value() == 2.5);
  CHECK(limits.memory_bytes.value() == 1073741824);
}

TEST_CASE("version 1 limits are found, also where a container has its group at the top") {
  const test::ScratchFolder root;
  root.write("proc/self/cgroup", "5:memory:/docker/1\n4:cpu,cpuacct:/docker/1\n1:name=systemd:/\n");
  root.write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "150000\n");
  root.write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "50000\n");
  root.write("sys/fs/cgroup/memory/docker/1/memory.limit_in_bytes", "536870912\n");
  const CgroupLimits limits = read_cgroup_limits(root.path());
  CHECK(limits.cores.value() == 3);
  CHECK(limits.memory_bytes.value() == 536870912);
}

TEST_CASE("no spelling of unlimited is a limit") {
  const test::ScratchFolder root;
  CHECK_FALSE(read_cgroup_limits(root.path()).cores);
  root.write("proc/self/cgroup", "nonsense\n2:memory:/\n1:cpu:/\n0::/\n");
  root.write("sys/fs/cgroup/cpu.max", "max 100000\n");
  root.write("sys/fs/cgroup/memory.max", "");
  root.write("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n");
  root.write("sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n");
  root.write("sys/fs/cgroup/memory/memory.limit_in_bytes", "9223372036854771712\n");
  CHECK_FALSE(read_cgroup_limits(root.path()).cores);
  CHECK_FALSE(read_cgroup_limits(root.path()).memory_bytes);
}

TEST_CASE("the launcher is the nearest ancestor that is no part of this rank") {
  const std::string srun = "SLURM_PROCID=3 SLURM_NTASKS=8 SLURM_STEP_NUM_TASKS=8";
  const std::string mpi = "OMPI_COMM_WORLD_RANK=0 OMPI_COMM_WORLD_SIZE=8";
  const std::string sbatch = "SLURM_PROCID=0 SLURM_NTASKS=8";
  CHECK(find_launcher() == ::getppid());
  CHECK(launcher_in({"", "", ""}) == 11);
  CHECK(launcher_in({srun, "", ""}) == 11);
  CHECK(launcher_in({srun, srun, srun, "", ""}) == 13);                  // Wrapper scripts.
  CHECK(launcher_in({"RANK=3 WORLD_SIZE=8 " + srun, srun, ""}) == 12);   // One that sets RANK.
  CHECK(launcher_in({"RANK=3 WORLD_SIZE=64 " + srun, srun, ""}) == 11);  // torchrun under srun.
  CHECK(launcher_in({mpi + " " + sbatch, mpi + " " + sbatch, sbatch, sbatch, ""}) == 12);
  CHECK(launcher_in({mpi, mpi}) == 0);  // A container for each rank.
}

TEST_CASE("ranks share the memory of the groups that hold their launcher, and of no other") {
  const test::ScratchFolder root;
  write_family(root, {"RANK=1 WORLD_SIZE=4", ""});
  root.write("proc/self/cgroup", "0::/job/task_1\n");
  root.write("proc/11/cgroup", "0::/job/slurm\n");
  root.write("sys/fs/cgroup/job/memory.max", "8000\n");
  const auto share = [&](int ranks) {
    const Resources resources{.cgroup = read_cgroup_limits(root.path()), .memory_bytes = 64'000};
    const MemoryShare found = resources.memory_for_each(ranks);
    return std::vector{found.bytes, found.whole};
  };
  using Sizes = std::vector<std::size_t>;
  CHECK(share(1) == Sizes{8000, 8000});
  CHECK(share(4) == Sizes{2000, 8000});
  root.write("sys/fs/cgroup/job/task_1/memory.max", "1500\n");
  CHECK(share(4) == Sizes{1500, 1500});
  CHECK(share(8) == Sizes{1000, 8000});
  root.write("sys/fs/cgroup/job/memory.max", "max\n");
  CHECK(share(8) == Sizes{1500, 1500});
  CHECK(share(64) == Sizes{1000, 64'000});
}

TEST_CASE("a rank's cores beyond two are spare") {
  CHECK(machine(16, 16).spare_cores(1) == 14);
  CHECK(machine(32, 32).spare_cores(8) == 2);
  CHECK(machine(2, 32).spare_cores(1) == 0);
  CHECK(machine(2, 2).spare_cores(8) == 0);
  Resources limited = machine(32, 32);
  limited.cgroup.cores = 2;
  CHECK(limited.spare_cores(1) == 0);
}

TEST_CASE("the default worker count follows affinity, ranks, the quota and descriptors") {
  CHECK(machine(32, 32).default_workers(1) == 32);
  CHECK(machine(4, 32).default_workers(1) == 4);
  CHECK(machine(32, 32).default_workers(8) == 4);
  CHECK(machine(4, 32).default_workers(8) == 4);  // The launcher has divided the cores already.
  CHECK(machine(2, 2).default_workers(8) == 1);
  CHECK(machine(256, 256).default_workers(1) == 64);

  Resources limited = machine(32, 32);
  limited.open_files = 256;
  CHECK(limited.default_workers(1) == 16);
  limited.cgroup.cores = 5.5;
  CHECK(limited.default_workers(1) == 6);
  CHECK(limited.default_workers(2) == 3);
}

TEST_CASE("a thread bound to one core finds the cores of its process") {
  cpu_set_t all;
  REQUIRE(::sched_getaffinity(0, sizeof all, &all) == 0);
  if (CPU_COUNT(&all) < 2) STOKER_SKIP("there is only one core");
  int cores = 0;
  std::thread([&] {
    cpu_set_t one{};
    CPU_SET(to_size(::sched_getcpu()), &one);
    if (::sched_setaffinity(0, sizeof one, &one) == 0) cores = Resources::of_this_process().cores;
  }).join();
  CHECK(cores == CPU_COUNT(&all));
}

TEST_CASE("a process tells how it ended") {
  CHECK(exit_of("exit 3").text == "exited with status 3");
  CHECK(exit_of("kill -TERM $$").text == "was killed by SIGTERM (signal 15)");
  CHECK(exit_of("kill -TERM $$").killed);
  CHECK_FALSE(exit_of("kill -USR1 $$").killed);
  CHECK(exit_of("kill -KILL $$").killed);
}

TEST_CASE("a process that has stopped is killed and reaped with its owner") {
  pid_t pid = 0;
  {
    Process process = shell("kill -STOP $$");
    pid = process.pid();
    CHECK_FALSE(process.wait(0.05));
  }
  CHECK(::kill(pid, 0) != 0);
}

TEST_CASE("a process's end is noticed when the host ignores SIGCHLD") {
  const auto before = std::signal(SIGCHLD, SIG_IGN);
  Process process = shell("exit 3");
  const bool ended = process.wait(30);
  std::signal(SIGCHLD, before);
  CHECK(ended);
  CHECK(process.end().unexplained);
}

TEST_CASE("a process gets the descriptors passed, whatever their numbers, and no other") {
  const test::ScratchFolder folder;
  const auto open = [&](const char* name) {
    return Descriptor(::open(folder.write(name, "").c_str(), O_WRONLY));
  };
  const std::array files = {open("a"), open("b"), open("c")};
  const Descriptor stray(::fcntl(files[0].get(), F_DUPFD, 40));
  const std::array reversed = {files[2].get(), files[1].get(), files[0].get()};
  const std::string script = "printf 3 >&3; printf 4 >&4; printf 5 >&5; test ! -e /proc/$$/fd/";
  CHECK(exit_of(script + std::to_string(stray.get()), reversed).text == "exited with status 0");
  CHECK(folder.read("a") + folder.read("b") + folder.read("c") == "543");
}

TEST_CASE("a program that is not there is named") {
  CHECK_THAT(test::message_of<WorkerError>([] { const Process none("/no/such", {}, {}, {}); }),
             ContainsSubstring("/no/such: No such file"));
}
