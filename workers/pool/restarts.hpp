#pragma once

#include <vector>

#include "base/tensor/shape.hpp"

namespace stoker {

/// Decides when a worker is hung, and whether a dead one is worth replacing. It has no threads,
/// clocks or system calls.
class Restarts {
 public:
  struct Death {
    bool ready = false;        ///< It had started.
    bool had_work = false;     ///< It held a task, or was listing.
    bool in_sample = false;    ///< It was in the middle of a sample, which takes the blame.
    bool killed = false;       ///< By a signal from outside, rather than by its own fault.
    bool unexplained = false;  ///< It is only presumed killed.
    bool hung = false;         ///< It was killed for making no progress, which is its own fault.
    bool listing = false;      ///< It was listing the data.
  };

  /// However short the timeout for a sample, a process needs time to start. In seconds.
  static constexpr double kProgramStart = 2;
  static constexpr double kInterpreterStart = 60;

  Restarts(int workers, double timeout, double least_start = kProgramStart);

  /// How often to call `hung` while any worker is starting or busy.
  [[nodiscard]] double period() const { return period_; }

  /// `elapsed` has passed since the last call. `should_progress` is false for a worker that is idle
  /// or has no room in its ring. A gap far longer than the period means that this process was
  /// suspended, probably with its workers, and counts as one period.
  bool hung(int worker, bool ready, bool should_progress, std::uint64_t heartbeat, double elapsed);

  void started(int worker);

  /// The worker published a slot or the index.
  void delivered(int worker);

  /// Returns false once this worker's replacements keep dying with no output and no sample to
  /// blame.
  bool replace(int worker, const Death& death);

  [[nodiscard]] std::int64_t count() const { return count_; }

 private:
  struct Worker {
    std::uint64_t heartbeat = 0;
    double silence = -1;  ///< Seconds without a heartbeat. Negative while none is expected.
    int penalty = 0;      ///< For deaths since the last output.
  };

  std::vector<Worker> workers_;
  double timeout_;
  double start_timeout_;
  double period_;
  bool any_started_ = false;
  std::int64_t count_ = 0;
};

}  // namespace stoker
