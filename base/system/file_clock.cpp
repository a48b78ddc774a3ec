#include "base/system/file_clock.hpp"

#include <algorithm>
#include <chrono>
#include <ctime>
#include <thread>

#include "base/system/clock.hpp"

namespace stoker {

std::int64_t separate_file_times() {
  for (std::int64_t time = nanoseconds_since_1970();;) {
    timespec tick{};
    ::clock_gettime(CLOCK_REALTIME_COARSE, &tick);
    if ((tick.tv_sec * std::int64_t{1'000'000'000}) + tick.tv_nsec > time) return time;
    std::this_thread::sleep_for(std::chrono::microseconds(250));
    time = std::min(time, nanoseconds_since_1970());  // The clock may have been set back.
  }
}

}  // namespace stoker
