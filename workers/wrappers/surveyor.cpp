#include "workers/wrappers/surveyor.hpp"

#include "base/system/faults.hpp"
#include "base/text/json.hpp"

namespace stoker {

Surveyor::Surveyor(Opener& opener, double timeout, std::function<void()> alive)
    : opener_(opener), timeout_(timeout), alive_(std::move(alive)), backoff_(timeout) {}

bool Surveyor::take(Message& message, const Channel& channel) {
  using Type = Message::Type;
  const auto sheet = [&] {
    return SurveySheet({std::move(message.fd), Segment::Access::write}, alive_);
  };
  if (message.type != Type::survey_range && message.type != Type::survey_failed) {
    source_.reset();
    sheet_.reset();
    if (message.type == Type::survey_done) opener_.add_survey(sheet());
    return message.type == Type::survey_done;
  }
  const SurveyRange range = survey_range(message);
  if (!sheet_ || survey_ != range.survey) {
    source_.reset();
    sheet_.emplace(sheet());
    survey_ = range.survey;
    source_ = opener_.reopen(sheet_->where());
    source_->show_life_with(alive_);
  }
  if (message.type == Type::survey_failed) refuse_sample(range.begin, survey_text(message));
  answer(range);
  channel.send(Type::survey_answered);
  return true;
}

void Surveyor::answer_alone(const SurveyNeeded& survey) {
  sheet_.emplace(SurveySheet::blank(survey));
  source_ = opener_.reopen(survey.where);
  source_->show_life_with(alive_);
  answer({.end = sheet_->draft().size()});
  source_.reset();
  opener_.add_survey(std::move(*sheet_));
  sheet_.reset();
}

void Surveyor::answer(const SurveyRange& range) {
  // Hints cost system calls, so they pay only while this worker spends most of its time waiting.
  for (std::int64_t sample = range.begin + 1; waits_for_storage_ && sample < range.end; ++sample) {
    alive_();
    source_->announce(sheet_->draft(), sample);
  }
  const Stopwatch wall;
  const double cpu_before = thread_cpu_seconds();
  for (std::int64_t sample = range.begin; sample < range.end; ++sample) answer_one(sample);
  waits_for_storage_ = 2 * (thread_cpu_seconds() - cpu_before) < wall.seconds();
}

void Surveyor::answer_one(std::int64_t sample) {
  for (bool first_try = true;; first_try = false) {
    alive_();
    try {
      source_->answer(sheet_->draft(), sample, sheet_->answer_of(sample));
      return;
    } catch (const UserFault& fault) {
      refuse_sample(sample, fault.what());
    } catch (const LastingFault& fault) {
      refuse_sample(sample, fault.what());
    } catch (const IoFault& fault) {
      const auto pause = backoff_.pause_after(first_try, clock_.seconds());
      if (!pause) refuse_sample(sample, fault.what());
      pause_while(*pause, timeout_, [&] {
        alive_();
        return true;
      });
    }
  }
}

void Surveyor::refuse_sample(std::int64_t sample, std::string_view problem) const {
  refuse(sheet_->where(), fmt::format("{}: {}", sheet_->draft().location(sample), problem));
}

}  // namespace stoker
