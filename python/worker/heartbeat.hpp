#pragma once

#include <chrono>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>

namespace stoker::python {

/// Tells the pool that a worker is alive while it imports or unpickles, from a thread that needs no
/// GIL. It stops after ten minutes, so that an import which never ends is still seen as a hang.
class Heartbeat {
 public:
  explicit Heartbeat(std::function<void()> beat);

  /// The thread beats between `begin` and `end`. These calls may nest.
  void begin();
  void end();

  /// Beats once, from the calling thread.
  void beat();

 private:
  void run(const std::stop_token& stop);

  std::function<void()> beat_;
  std::mutex mutex_;
  std::condition_variable_any changed_;
  int depth_ = 0;
  std::chrono::steady_clock::time_point deadline_;
  std::jthread thread_;
};

}  // namespace stoker::python
