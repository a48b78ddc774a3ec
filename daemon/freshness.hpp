#pragma once

#include <functional>
#include <memory>

#include "base/events/event_loop.hpp"
#include "shm/segment.hpp"

namespace stoker::daemon {

/// Checks whether the files and folders that a listing depended on are unchanged. Storage may hang,
/// so the check runs on a detached thread.
class FreshnessCheck {
 public:
  /// `on_result` is called once, from the loop, and must destroy this. A check that takes
  /// longer than `timeout` seconds gives false.
  FreshnessCheck(EventLoop& loop, std::shared_ptr<const Segment> stamps, double timeout,
                 std::function<void(bool fresh)> on_result);

 private:
  std::shared_ptr<const Descriptor> result_;
  Timer deadline_;
  Watch watch_;
};

}  // namespace stoker::daemon
