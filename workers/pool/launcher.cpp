#include "workers/pool/launcher.hpp"

#include <array>
#include <fstream>
#include <string>
#include <utility>

#include "base/text/parse.hpp"

namespace stoker {
namespace {

namespace fs = std::filesystem;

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

}  // namespace stoker
