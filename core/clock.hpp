#pragma once

#include <chrono>

namespace stoker {

/// Measures seconds from when it was made, or from its last lap.
class Stopwatch {
 public:
  [[nodiscard]] double seconds() const { return since_start(Clock::now()); }

  double lap() {
    const auto now = Clock::now();
    const double elapsed = since_start(now);
    start_ = now;
    return elapsed;
  }

 private:
  using Clock = std::chrono::steady_clock;

  [[nodiscard]] double since_start(Clock::time_point now) const {
    return std::chrono::duration<double>(now - start_).count();
  }

  Clock::time_point start_ = Clock::now();
};

}  // namespace stoker
