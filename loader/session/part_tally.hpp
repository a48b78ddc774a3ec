#pragma once

#include <cstdint>
#include <mutex>
#include <span>
#include <vector>

#include "stoker/state.hpp"
#include "stoker/stats.hpp"

namespace stoker {

/// Counts the samples that each part of a mixture has given. Any thread may use it.
class PartTally {
 public:
  /// `starts` has each part's first sample, or is empty if the source is no mixture.
  PartTally(std::vector<std::int64_t> starts, const DeferredState& state);

  /// `index` is that of a batch, and `after` its state.
  void add(std::span<const std::int64_t> index, const DeferredState& after);
  void move_to(const DeferredState& state) { add({}, state); }

  [[nodiscard]] std::vector<PartStats> report() const;

 private:
  std::vector<std::int64_t> starts_;

  mutable std::mutex mutex_;
  std::vector<std::int64_t> samples_;
  decltype(DeferredState::parts) reached_;
};

}  // namespace stoker
