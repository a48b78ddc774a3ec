#pragma once

#include <functional>

namespace stoker {

/// While it lives, says how this thread waits for the network. A worker that waits is not hung, so
/// it must keep showing life, and must give up by itself.
class NetworkWait {
 public:
  struct Rules {
    /// Called often during a wait. It may throw to end the wait.
    std::function<void()> alive = [] {};

    /// The option `timeout`, in seconds.
    double timeout = 120;

    /// In a listing, a server that has never answered is taken for a mistake in its address.
    bool is_listing = false;
  };

  explicit NetworkWait(Rules rules);
  NetworkWait(const NetworkWait&) = delete;
  NetworkWait& operator=(const NetworkWait&) = delete;
  ~NetworkWait();

  /// Those of the innermost on this thread, or the defaults.
  static const Rules& rules();

  /// Calls `done`, which should block for some milliseconds, until it returns true. Shows life in
  /// between, and adds the time to `seconds_waited`.
  static void until(const std::function<bool()>& done);

  /// How long this thread has waited so far.
  static double seconds_waited();

 private:
  Rules rules_;
  const NetworkWait* outer_;
};

}  // namespace stoker
