#pragma once

#include <functional>
#include <memory>

#include "base/system/backoff.hpp"
#include "shm/survey.hpp"
#include "workers/wrappers/opener.hpp"

namespace stoker {

/// One worker's part in the surveys.
class Surveyor {
 public:
  /// A fault of storage is retried for `timeout` seconds.
  Surveyor(Opener& opener, double timeout, std::function<void()> alive);

  /// Acts on a message and returns true, if it is about a survey. Throws PipelineError, which names
  /// the sample that the survey cannot get past.
  bool take(Message& message, const Channel& channel);

  /// Answers for every sample, where there are no other workers, and gives the opener the result.
  void answer_alone(const SurveyNeeded& survey);

 private:
  void answer(const SurveyRange& range);
  [[noreturn]] void refuse_sample(std::int64_t sample, std::string_view problem) const;
  void answer_one(std::int64_t sample);

  Opener& opener_;
  std::uint64_t survey_ = 0;  ///< The one that the sheet is of.
  std::optional<SurveySheet> sheet_;
  std::unique_ptr<Wrapper> source_;
  double timeout_;
  std::function<void()> alive_;
  Backoff backoff_;
  Stopwatch clock_;
  bool waits_for_storage_ = false;
};

}  // namespace stoker
