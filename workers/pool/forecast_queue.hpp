#pragma once

#include <algorithm>
#include <cstdint>
#include <deque>
#include <vector>

#include "shm/record.hpp"

namespace stoker {

/// The samples of later steps, on their way to the workers. Each task takes some along.
class ForecastQueue {
 public:
  /// Samples lie in storage in the order of their numbers. So once they are sorted, neighbours go
  /// to one worker, which fetches them with one request.
  void add(std::vector<std::int64_t> samples) {
    std::ranges::sort(samples);
    samples_.insert(samples_.end(), samples.begin(), samples.end());
    to_deal_ = samples_.size();
  }

  /// The work before this batch is cancelled, and so is what was forecast until now.
  void restart(std::uint64_t batch_id) {
    samples_.clear();
    since_ = batch_id;
  }

  /// Gives the task one of so many workers' share, so that one task for each takes all.
  void attach_to(Task& task, std::size_t workers) {
    constexpr std::size_t kFewest = 32;
    const std::size_t most = std::min(samples_.size(), kMaxForecast);
    std::size_t count = std::min(std::max((to_deal_ + workers - 1) / workers, kFewest), most);
    while (count < most && samples_[count] == samples_[count - 1] + 1) ++count;
    const auto end = samples_.begin() + static_cast<std::ptrdiff_t>(count);
    task.forecast.assign(samples_.begin(), end);
    task.forecast_since = since_;
    samples_.erase(samples_.begin(), end);
  }

 private:
  std::deque<std::int64_t> samples_;
  std::size_t to_deal_ = 0;  ///< How many there were after the last `add`.
  std::uint64_t since_ = 0;
};

}  // namespace stoker
