// Finds this process's shard in the variables that launchers set.

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <optional>
#include <sstream>

#include "base/text/parse.hpp"
#include "base/text/text.hpp"
#include "stoker/errors.hpp"
#include "stoker/options.hpp"

namespace stoker {
namespace {

std::string_view variable(const char* name) {
  const char* const value = std::getenv(name);
  return value == nullptr ? "" : value;
}

std::optional<int> number(const char* name) {
  const std::string_view text = variable(name);
  if (text.empty()) return std::nullopt;
  const auto value = parse_number<int>(text);
  if (!value || *value < 0) {
    throw PipelineError(fmt::format("{}=\"{}\" is not a whole number of 0 or more", name, text));
  }
  return value;
}

/// None if the rank's variable is not set.
std::optional<Shard> read_shard(const char* rank_name, const char* world_name,
                                const char* local_rank_name, std::optional<int> local_world) {
  const auto rank = number(rank_name);
  if (!rank) return std::nullopt;
  const auto world = number(world_name);
  if (!world) throw PipelineError(fmt::format("{} is set, but {} is not", rank_name, world_name));
  if (*rank >= *world) {
    throw PipelineError(
        fmt::format("{}={} is not below {}={}", rank_name, *rank, world_name, *world));
  }
  return Shard{*rank, *world, number(local_rank_name).value_or(-1),
               std::max(1, local_world.value_or(1))};
}

/// This node's entry in a list such as "4(x2),3": four tasks on each of two nodes, then three.
std::optional<int> slurm_tasks_on_node() {
  std::string_view list = variable("SLURM_STEP_TASKS_PER_NODE");
  if (list.empty()) list = variable("SLURM_TASKS_PER_NODE");
  int node = number("SLURM_NODEID").value_or(0);
  while (!list.empty()) {
    const std::string_view entry = list.substr(0, list.find(','));
    list.remove_prefix(std::min(list.size(), entry.size() + 1));
    const std::size_t open = entry.find("(x");
    const auto nodes = open == std::string_view::npos
                           ? 1
                           : parse_number<int>(entry.substr(open + 2, entry.size() - open - 3));
    if (!nodes || *nodes < 1) break;
    if (node < *nodes) return parse_number<int>(entry.substr(0, open));
    node -= *nodes;
  }
  return std::nullopt;
}

struct ProcessStatus {
  std::string name;
  std::string parent;  ///< Its number.
  bool has_terminal = false;
};

std::optional<ProcessStatus> process_status(const std::string& process) {
  std::string line;
  std::getline(std::ifstream("/proc/" + process + "/stat"), line);
  // "pid (name) state parent group session terminal ...", where the name may hold anything.
  const std::size_t open = line.find('(');
  const std::size_t close = line.rfind(')');
  if (open == kNotFound || close == kNotFound) return std::nullopt;
  ProcessStatus status{line.substr(open + 1, close - open - 1), {}};
  std::istringstream rest(line.substr(close + 1));
  std::string skipped;
  long terminal = 0;
  rest >> skipped >> status.parent >> skipped >> skipped >> terminal;
  status.has_terminal = terminal != 0;
  return status;
}

/// Whether this process was started from the interactive shell of `srun --pty`, which is task 0 of
/// a job whose other tasks do nothing. Real steps launched from that shell inherit SLURM_PTY_PORT
/// too, so this finds the task (slurmstepd's child) and requires an ancestor with a terminal.
bool is_in_slurm_shell() {
  if (variable("SLURM_PTY_PORT").empty() || variable("SLURM_PROCID") != "0") return false;
  auto task = process_status("self");
  for (bool is_self = true; task; is_self = false) {
    auto parent = process_status(task->parent);
    if (parent && parent->name == "slurmstepd") return !is_self && task->has_terminal;
    task = std::move(parent);
  }
  return true;
}

std::optional<Shard> from_slurm() {
  // The script that sbatch runs has SLURM_PROCID=0 and the allocation's SLURM_NTASKS, though it is
  // one process. Only srun starts a step, whose ranks are real.
  const bool step = !variable("SLURM_STEP_NUM_TASKS").empty();
  const bool batch_script = !step && variable("SLURM_STEP_ID").empty() &&
                            variable("SLURM_PROCID") == "0" &&
                            !variable("SLURM_JOB_NODELIST").empty();
  if (batch_script || is_in_slurm_shell()) return std::nullopt;
  return read_shard("SLURM_PROCID", step ? "SLURM_STEP_NUM_TASKS" : "SLURM_NTASKS", "SLURM_LOCALID",
                    slurm_tasks_on_node());
}

/// Hydra, the launcher of MPICH and Intel MPI.
std::optional<Shard> from_hydra() {
  // `srun --mpi=pmi2` sets the rank too, but says only in Slurm's own variables who shares a node.
  const bool by_srun =
      variable("MPI_LOCALRANKID").empty() && variable("PMI_RANK") == variable("SLURM_PROCID");
  if (by_srun) return std::nullopt;
  return read_shard("PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID", number("MPI_LOCALNRANKS"));
}

}  // namespace

// The innermost launcher wins: torchrun and mpirun are themselves often started by Slurm.
Shard Shard::from_environment() {
  // DeepSpeed sets the same variables as torchrun, except LOCAL_SIZE for LOCAL_WORLD_SIZE.
  const char* const local_world =
      variable("LOCAL_WORLD_SIZE").empty() ? "LOCAL_SIZE" : "LOCAL_WORLD_SIZE";
  std::optional<Shard> shard;
  if (number("RANK")) shard = read_shard("RANK", "WORLD_SIZE", "LOCAL_RANK", number(local_world));
  if (!shard) {
    shard = read_shard("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_RANK",
                       number("OMPI_COMM_WORLD_LOCAL_SIZE"));
  }
  if (!shard) shard = from_hydra();
  if (!shard) shard = from_slurm();
  return shard.value_or(Shard{});
}

}  // namespace stoker
