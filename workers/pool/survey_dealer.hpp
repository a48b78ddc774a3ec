#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <vector>

#include "shm/survey.hpp"

namespace stoker {

/// Deals the samples of a survey to the workers, in ranges. No threads, clocks or system calls.
///
/// Each sample is in exactly one place until it is answered: not yet dealt, in the one range that a
/// worker holds, or waiting to be retried. A dead worker's range is retried one sample at a time,
/// so that a sample that kills workers can be named.
class SurveyDealer {
 public:
  SurveyDealer(int workers, const SurveyRange& all);

  /// A range for a worker, unless it holds one or there is none left to deal. `now` is in seconds.
  std::optional<SurveyRange> deal(int worker, double now);

  /// The worker has answered for its range. Returns false if it held none.
  bool finish(int worker, double now);

  /// The worker died. Returns the sample that has now killed `Placer::kStrikes` workers, if any.
  std::optional<std::int64_t> lose(int worker);

  [[nodiscard]] bool busy(int worker) const;
  [[nodiscard]] std::int64_t samples() const { return samples_; }
  [[nodiscard]] std::int64_t answered() const { return answered_; }

 private:
  struct Work {
    SurveyRange range;
    int strikes = 0;  ///< The workers that have died on it alone.
  };

  struct Worker {
    std::optional<Work> held;
    double since = 0;
    std::int64_t length = 1;  ///< Of its next range.
  };

  std::vector<Worker> workers_;
  SurveyRange left_;
  std::deque<Work> retries_;
  std::int64_t samples_;
  std::int64_t answered_ = 0;
};

}  // namespace stoker
