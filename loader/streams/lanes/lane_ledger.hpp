#pragma once

#include <deque>
#include <map>
#include <string>
#include <vector>

#include "shm/lane_messages.hpp"

namespace stoker {

/// What the loader knows of one lane in one epoch. It outlives the worker that runs the lane.
struct LaneAccount {
  struct Kept {
    LaneSnapshot snapshot;
    std::string text;  ///< As a state has it.
  };

  std::int64_t epoch = 0;
  std::int64_t lane = 0;
  std::int64_t drawn = 0;
  bool ended = false;
  std::string failure{};
  std::deque<Kept> snapshots{};  ///< In order.

  bool is_started = false;  ///< Its worker has been told to start it.

  [[nodiscard]] bool is_over() const { return ended || !failure.empty(); }

  /// Returns whether that was news, as what a replay finds is not.
  bool take(LaneProgress progress);

  /// The last one that is not after this item, or null.
  [[nodiscard]] const Kept* snapshot_for(std::int64_t item) const;

  /// Keeps only the snapshots that this item and later ones need.
  void forget_before(std::int64_t item);
};

/// The accounts of one rank's lanes, in their order, for each epoch that is being loaded.
using LaneLedger = std::map<std::int64_t, std::vector<LaneAccount>>;

}  // namespace stoker
