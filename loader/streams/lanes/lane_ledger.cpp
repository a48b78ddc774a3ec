#include "loader/streams/lanes/lane_ledger.hpp"

#include <algorithm>
#include <utility>

#include "loader/streams/lanes/lane_snapshots.hpp"

namespace stoker {

bool LaneAccount::take(LaneProgress progress) {
  if (is_over()) return false;
  for (LaneSnapshot& snapshot : progress.snapshots) {
    if (snapshot.item <= drawn) continue;
    std::string text = write_snapshot(epoch, lane, snapshot);
    snapshots.push_back({std::move(snapshot), std::move(text)});
  }
  failure = std::move(progress.failure);
  if (progress.ended && progress.drawn < drawn) {
    failure =
        "the lane was run again after a worker's death, and ended sooner than before; its items "
        "must depend only on the lane and the epoch";
  } else {
    ended = progress.ended;
  }
  if (progress.drawn <= drawn) return is_over();
  drawn = progress.drawn;
  return true;
}

const LaneAccount::Kept* LaneAccount::snapshot_for(std::int64_t item) const {
  const auto later = std::ranges::upper_bound(snapshots, item, {},
                                              [](const Kept& kept) { return kept.snapshot.item; });
  return later == snapshots.begin() ? nullptr : &*std::prev(later);
}

void LaneAccount::forget_before(std::int64_t item) {
  while (snapshots.size() > 1 && snapshots[1].snapshot.item <= item) snapshots.pop_front();
}

}  // namespace stoker
