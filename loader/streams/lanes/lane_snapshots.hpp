#pragma once

// The text of `State::snapshots` for a stream with lanes. Each entry is "EPOCH:LANE:ITEM:HEX;", so
// the texts of several ranks can be joined.

#include <string>
#include <string_view>
#include <vector>

#include "shm/lane_messages.hpp"

namespace stoker {

struct SnapshotEntry {
  std::int64_t epoch = 0;
  std::int64_t lane = 0;
  LaneSnapshot snapshot;
};

std::string write_snapshot(std::int64_t epoch, std::int64_t lane, const LaneSnapshot& snapshot);

/// Throws PipelineError.
std::vector<SnapshotEntry> read_snapshots(std::string_view text);

}  // namespace stoker
