#pragma once

#include <cstddef>
#include <functional>

namespace stoker::yardstick {

// Does one piece of work to its end and returns how many items (images, bytes) that was.
using Step = std::function<std::size_t()>;

struct Schedule {
  int threads = 1;
  int warm_up_steps = 1;
  double seconds = 1;
};

// Items a second over all threads. Each thread makes its own Step, and times a whole number of
// steps while every other thread is at work too, so that neither long steps nor uneven starts and
// ends bias the sum. An exception in one thread stops them all and is rethrown.
double measure_steady_rate(const Schedule& schedule,
                           const std::function<Step(unsigned thread)>& make_step);

}  // namespace stoker::yardstick
