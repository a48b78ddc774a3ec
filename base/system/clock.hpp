#pragma once

#include <chrono>
#include <cstdint>
#include <ctime>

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

/// On the scale of the times of files.
inline std::int64_t nanoseconds_since_1970() {
  return std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count();
}

/// The CPU time of the calling thread.
inline double thread_cpu_seconds() {
  timespec time{};
  ::clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return static_cast<double>(time.tv_sec) + (static_cast<double>(time.tv_nsec) * 1e-9);
}

}  // namespace stoker
