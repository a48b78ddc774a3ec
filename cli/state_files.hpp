#pragma once

#include <filesystem>

#include "stoker/options.hpp"
#include "stoker/state.hpp"

namespace stoker::cli {

/// The path with each `{rank}` replaced.
std::filesystem::path for_rank(const std::filesystem::path& path, int rank);

/// The state that `--resume` names for this rank. Says so if this rank had got further.
State read_state(const std::filesystem::path& path, const Shard& shard);

/// The file of `--save-state`.
///
/// Ranks may stop at different steps. So if they share the file, each keeps its own state in the
/// folder FILE.ranks, and the file gets the earliest. No lock is needed: after writing the file, a
/// rank reads the folder again, and repeats until the two agree.
class StateFile {
 public:
  /// Throws `PipelineError` if it cannot be written.
  StateFile(const std::filesystem::path& path, const Shard& shard);

  /// Call before the first batch, so that no rank saves a later state if this one is killed.
  void begin(const State& start);

  void save(const State& reached) const;

 private:
  [[nodiscard]] State earliest(const State& reached) const;

  std::filesystem::path file_;
  Shard shard_;
  std::filesystem::path rank_file_;  ///< Empty unless the file is shared.
  State start_;
};

}  // namespace stoker::cli
