#pragma once

// What this process may use of the machine.

#include <sched.h>

#include <cstddef>
#include <filesystem>
#include <optional>

namespace stoker {

/// The least limits of this process's control group and those above it, version 1 or 2.
struct CgroupLimits {
  std::optional<double> cores;
  std::optional<std::size_t> memory_bytes;

  /// The limit that all ranks share: that of the groups which also contain the launcher.
  std::optional<std::size_t> shared_memory_bytes;
};

struct MemoryShare {
  std::size_t bytes = 0;
  std::size_t whole = 0;  ///< The limit that it is a share of.
};

/// The process that started this rank and the others: the nearest ancestor that is not itself a
/// part of this rank, as a wrapper script is. Those further up may have cores that the job has not.
/// 0 if none can be seen. `root` is the folder that holds proc/.
pid_t find_launcher(const std::filesystem::path& root = "/");

/// `root` is the folder that holds proc/ and sys/.
CgroupLimits read_cgroup_limits(const std::filesystem::path& root = "/");

struct Resources {
  /// The cores of the process. They are not those of the calling thread, if OpenMP has bound that.
  cpu_set_t affinity{};
  int cores = 1;

  /// The cores of this process and its launcher together, which the launcher's ranks share.
  int launcher_cores = 1;

  CgroupLimits cgroup;
  std::size_t memory_bytes = 0;
  std::size_t open_files = 0;

  static Resources of_this_process();

  /// The whole cores of a rank that shares the machine with others, `ranks` in all.
  [[nodiscard]] int cores_for_each(int ranks) const;

  /// Its cores that neither the training loop nor the loader's thread needs. A loop that is short
  /// of a core leaves the GPU idle, which costs more than all the decoding.
  [[nodiscard]] int spare_cores(int ranks) const;

  /// One for each core of such a rank.
  [[nodiscard]] int default_workers(int ranks) const;

  /// The host memory that such a rank can count on.
  [[nodiscard]] MemoryShare memory_for_each(int ranks) const;
};

}  // namespace stoker
