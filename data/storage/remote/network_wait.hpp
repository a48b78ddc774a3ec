#pragma once

#include <cstdint>
#include <functional>
#include <memory>

namespace stoker {

class ListingMemory;

/// While it lives, says how this thread uses the network. A worker that waits for a server is not
/// hung, so it must keep showing life, and must give up by itself.
class NetworkWait {
 public:
  struct Rules {
    /// Called often during a wait. It may throw to end the wait.
    std::function<void()> alive = [] {};

    /// The option `timeout`, in seconds.
    double timeout = 120;

    /// Set while the data is being listed.
    std::shared_ptr<ListingMemory> listing{};

    /// The same in all the workers of one run, or 0.
    std::int64_t run = 0;

    /// What is prefetched now is for later steps, and for any worker to read.
    bool is_forecast = false;
  };

  explicit NetworkWait(Rules rules);
  NetworkWait(const NetworkWait&) = delete;
  NetworkWait& operator=(const NetworkWait&) = delete;
  ~NetworkWait();

  /// Those of the innermost on this thread, or the defaults.
  static const Rules& rules();

  /// Calls `done`, which should block for some milliseconds, until it returns true. Shows life in
  /// between, and counts the time as waiting for the network.
  static void until(const std::function<bool()>& done);

 private:
  Rules rules_;
  const NetworkWait* outer_;
};

}  // namespace stoker
