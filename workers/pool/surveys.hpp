#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/system/clock.hpp"
#include "shm/segment.hpp"
#include "workers/pool/survey_dealer.hpp"

namespace stoker {

/// The pool's side of the surveys that a listing asks for, one after another. It sends their
/// messages and logs their progress.
class Surveys {
 public:
  explicit Surveys(int workers) : workers_(workers) {}

  /// Starts the survey that a `survey_needed` message asks for.
  void begin(Message request);

  /// While one runs, nobody is listing.
  [[nodiscard]] bool running() const { return dealer_.has_value(); }
  [[nodiscard]] bool busy(int worker) const { return dealer_ && dealer_->busy(worker); }

  /// Gives a worker that is ready something to do, if it has nothing.
  void offer(int worker, const Channel& channel);

  /// Takes a `survey_answered` message. That may end the survey.
  void answered(int worker);

  /// A worker died, as `how` says.
  void lose(int worker, std::string_view how);

  /// Asks a worker to list the data, with the sheets of the surveys so far.
  void ask_to_list(const Channel& channel) const;

  /// The data is listed, so the sheets can go.
  void clear() { sheets_.clear(); }

 private:
  int workers_;
  std::vector<Segment> sheets_;
  std::optional<SurveyDealer> dealer_;
  std::string activity_;
  std::string failure_;  ///< The body of a `survey_failed`, once a sample has been given up on.
  Stopwatch clock_;
  double next_report_ = 0;
};

}  // namespace stoker
