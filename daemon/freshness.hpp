#pragma once

#include <functional>
#include <memory>

#include "base/events/event_loop.hpp"
#include "shm/segment.hpp"

namespace stoker::daemon {

/// Looks whether the files and folders that a listing depended on are as they were. Storage may
/// hang, so that is done on a thread of its own, which nothing waits for.
class FreshnessCheck {
 public:
  /// `on_result` is called once, from the loop, and must destroy this. What cannot be told
  /// within `timeout` seconds is not fresh.
  FreshnessCheck(EventLoop& loop, std::shared_ptr<const Segment> witness, double timeout,
                 std::function<void(bool fresh)> on_result);

 private:
  std::shared_ptr<const Descriptor> result_;
  Timer deadline_;
  Watch watch_;
};

}  // namespace stoker::daemon
