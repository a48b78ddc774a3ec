#include "bench/yardsticks/steady_rate.hpp"

#include <atomic>
#include <chrono>
#include <future>
#include <vector>

namespace stoker::yardstick {
namespace {

struct Progress {
  std::atomic<int> warm = 0;
  std::atomic<int> finished = 0;
  std::atomic<bool> failed = false;
};

double time_one_thread(const Schedule& schedule, const Step& step, Progress& progress) {
  const auto work_until_all_reach = [&](std::atomic<int>& milestone) {
    ++milestone;
    while (milestone < schedule.threads && !progress.failed) step();
  };

  for (int i = 0; i < schedule.warm_up_steps; ++i) step();
  work_until_all_reach(progress.warm);

  const auto start = std::chrono::steady_clock::now();
  std::chrono::duration<double> elapsed{};
  std::size_t items = 0;
  do {
    items += step();
    elapsed = std::chrono::steady_clock::now() - start;
  } while (elapsed.count() < schedule.seconds && !progress.failed);

  work_until_all_reach(progress.finished);
  return static_cast<double>(items) / elapsed.count();
}

}  // namespace

double measure_steady_rate(const Schedule& schedule,
                           const std::function<Step(unsigned thread)>& make_step) {
  Progress progress;
  const auto run_thread = [&](unsigned thread) {
    try {
      return time_one_thread(schedule, make_step(thread), progress);
    } catch (...) {
      progress.failed = true;
      throw;
    }
  };

  std::vector<std::future<double>> rates;  // Their destructors join the threads.
  try {
    for (int thread = 0; thread < schedule.threads; ++thread) {
      rates.push_back(std::async(std::launch::async, run_thread, static_cast<unsigned>(thread)));
    }
  } catch (...) {
    progress.failed = true;  // Or those that did start would wait for the rest for ever.
    throw;
  }

  double total = 0;
  for (std::future<double>& rate : rates) total += rate.get();
  return total;
}

}  // namespace stoker::yardstick
