#pragma once

#include <memory>
#include <vector>

#include "base/events/event_loop.hpp"
#include "workers/pool/process.hpp"

namespace stoker {

/// Kills processes and collects their exit statuses without blocking its event loop. A process
/// that is stuck in the kernel, as on a dead mount, may take hours to end.
class Reaper {
 public:
  explicit Reaper(EventLoop& loop);
  Reaper(const Reaper&) = delete;
  Reaper& operator=(const Reaper&) = delete;

  /// Waits for the processes that are left, for at most a second in all.
  ~Reaper();

  void adopt(std::unique_ptr<Process> process);

 private:
  void collect();

  std::vector<std::unique_ptr<Process>> processes_;
  double period_ = 0;
  Timer timer_;
};

}  // namespace stoker
