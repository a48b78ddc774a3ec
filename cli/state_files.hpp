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
/// Nothing makes ranks stop at the same step. So where they share the file, each keeps its own
/// place in the folder FILE.ranks, and the file gets the earliest. No lock is needed: whoever
/// writes the file looks at the places again afterwards, and goes on until they agree with it.
class StateFile {
 public:
  /// Throws `PipelineError` if it cannot be written.
  StateFile(const std::filesystem::path& path, const Shard& shard);

  /// Before the first batch. If this rank is then killed, no other saves a later place.
  void begin(const State& start);

  void save(const State& reached) const;

 private:
  [[nodiscard]] State earliest(const State& reached) const;

  std::filesystem::path file_;
  Shard shard_;
  std::filesystem::path own_place_;  ///< Empty unless the file is shared.
  State start_;
};

}  // namespace stoker::cli
