#pragma once

#include <optional>

#include "shm/lane_messages.hpp"

namespace stoker {

/// Decides what each worker draws, for a stream that runs in the workers.
class LaneKeeper {
 public:
  virtual ~LaneKeeper() = default;

  /// For a worker that has answered its last request, or that `is_new` and so holds no lane. A new
  /// one gets this request before any task.
  virtual std::optional<LaneRequest> next_request(int worker, bool is_new) = 0;

  /// Returns whether the worker has got further than any before it.
  virtual bool take_report(int worker, LaneReport report) = 0;
};

}  // namespace stoker
