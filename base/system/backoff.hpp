#pragma once

#include <algorithm>
#include <chrono>
#include <optional>
#include <thread>

#include "base/system/clock.hpp"

namespace stoker {

/// Decides how long a worker pauses before it tries a failed read again. It has no threads, clocks
/// or system calls; all times are in seconds.
///
/// A read is retried for up to `timeout`. After that, later failures count as the same outage and
/// are not retried, since each row would otherwise take as long again. The outage is over when no
/// read has failed for another `timeout`.
class Backoff {
 public:
  static constexpr double kFirstPause = 0.02;
  static constexpr double kLongestPause = 5;

  explicit Backoff(double timeout) : timeout_(timeout) {}

  /// A sample's read has failed at the time `now`, for the first time or again. Returns the pause
  /// before the next try, or none to give up.
  std::optional<double> pause_after(bool first_try, double now) {
    if (first_try) {
      began_ = now;
      pause_ = kFirstPause;
    }
    const double left = began_ + timeout_ - now;
    if (left <= 0 || (gave_up_ && now - *gave_up_ < timeout_)) {
      gave_up_ = now;
      return std::nullopt;
    }
    const double pause = std::min(pause_, left);
    pause_ = std::min(2 * pause_, kLongestPause);
    return pause;
  }

 private:
  double timeout_;
  double began_ = 0;
  double pause_ = kFirstPause;
  std::optional<double> gave_up_;  ///< The last time that it gave up.
};

/// Sleeps for `seconds`, unless `goes_on` returns false first. That is asked often enough to serve
/// as the heartbeat of a worker with this `timeout`. Returns whether the pause ran its course.
template <class GoesOn>
bool pause_while(double seconds, double timeout, const GoesOn& goes_on) {
  const double step = std::min(0.05, timeout / 4);
  for (const Stopwatch paused; goes_on();) {
    const double left = seconds - paused.seconds();
    if (left <= 0) return true;
    std::this_thread::sleep_for(std::chrono::duration<double>(std::min(left, step)));
  }
  return false;
}

}  // namespace stoker
