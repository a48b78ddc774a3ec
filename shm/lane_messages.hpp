#pragma once

// What a loader and a worker say about the lanes of a stream that runs in the workers. A worker has
// at most one request at a time, and answers each with one report.

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/tensor/buffer.hpp"

namespace stoker {

/// What a lane's iterator saved when it had given so many items.
struct LaneSnapshot {
  std::int64_t item = 0;
  std::string saved;
};

/// What a worker is to do with one lane in one epoch. The numbers count the lane's items.
struct LaneDemand {
  std::int64_t epoch = 0;
  std::int64_t lane = 0;
  std::int64_t keep_from = 0;  ///< Earlier items will not be read again.
  std::int64_t needed = 0;     ///< So many must be drawn before the report, since tasks may follow.
  std::int64_t wanted = 0;     ///< So many are to be drawn as far as time allows.

  /// Start a new iterator, at `from` or else at the beginning.
  bool starts = false;
  std::optional<LaneSnapshot> from{};
};

/// All the lanes that a worker is to hold, with earlier epochs first. It drops any others.
using LaneRequest = std::vector<LaneDemand>;

struct LaneProgress {
  std::int64_t epoch = 0;
  std::int64_t lane = 0;
  std::int64_t drawn = 0;
  bool ended = false;
  std::string failure{};  ///< Why there is no next item. Empty if it has not failed.
  std::vector<LaneSnapshot> snapshots{};  ///< Those taken since the last report.
};

/// The lanes that were drawn from.
using LaneReport = std::vector<LaneProgress>;

std::vector<std::uint8_t> pack(const LaneRequest& request);
std::vector<std::uint8_t> pack(const LaneReport& report);

/// These throw WorkerError for other bytes.
LaneRequest unpack_lane_request(Bytes bytes);
LaneReport unpack_lane_report(Bytes bytes);

}  // namespace stoker
