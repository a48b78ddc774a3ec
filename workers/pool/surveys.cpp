#include "workers/pool/surveys.hpp"

#include "base/system/log.hpp"
#include "base/text/text.hpp"
#include "workers/pool/placer.hpp"

namespace stoker {
namespace {

constexpr double kFirstSurveyReport = 1;
constexpr double kBetweenSurveyReports = 5;

}  // namespace

void Surveys::begin(Message request) {
  dealer_.emplace(workers_, SurveyRange{sheets_.size(), 0, survey_range(request).end});
  activity_ = survey_text(request);
  sheets_.emplace_back(std::move(request.fd), Segment::Access::read);
  clock_.lap();
  next_report_ = kFirstSurveyReport;
}

void Surveys::offer(int worker, const Channel& channel) {
  if (!dealer_) return;
  // Only a worker can name the sample, so one is asked to refuse the pipeline.
  if (!failure_.empty()) {
    channel.send(Message::Type::survey_failed, failure_, sheets_.back().fd());
  } else if (const auto range = dealer_->deal(worker, clock_.seconds())) {
    channel.send(Message::Type::survey_range, survey_body(*range), sheets_.back().fd());
  }
}

void Surveys::answered(int worker) {
  const double seconds = clock_.seconds();
  if (!dealer_ || !dealer_->finish(worker, seconds)) {
    throw WorkerError("a worker answered a question that it was not asked");
  }
  const std::int64_t done = dealer_->answered();
  const std::int64_t all = dealer_->samples();
  if (done == all) dealer_.reset();
  const bool has_reported = next_report_ > kFirstSurveyReport;
  if (seconds < next_report_ && !(done == all && has_reported)) return;
  next_report_ = seconds + kBetweenSurveyReports;
  log::info(fmt::format("{}: {} of {} samples in {:.0f} s", activity_, done, all, seconds));
}

void Surveys::lose(int worker, std::string_view how) {
  const auto sample = dealer_ ? dealer_->lose(worker) : std::nullopt;
  if (!sample) return;
  failure_ = survey_body({sheets_.size() - 1, *sample, *sample + 1},
                         fmt::format("this sample took down {} workers in a row; the last one {}",
                                     Placer::kStrikes, how));
}

void Surveys::ask_to_list(const Channel& channel) const {
  for (const Segment& sheet : sheets_) channel.send(Message::Type::survey_done, {}, sheet.fd());
  channel.send(Message::Type::list);
}

}  // namespace stoker
