#include "workers/wrappers/survey_sheet.hpp"

#include "base/text/json.hpp"
#include "base/text/text.hpp"
#include "data/listings/open_index.hpp"

namespace stoker {
namespace {

constexpr std::int64_t kMostSamplesToAsk = std::int64_t{1} << 31;

}  // namespace

SurveySheet SurveySheet::blank(const SurveyNeeded& survey) {
  const std::int64_t samples = Index(survey.draft).size();
  if (samples > kMostSamplesToAsk) {
    refuse(survey.where, fmt::format("it must look at each of {} samples, which is "
                                     "more than the limit of {}",
                                     samples, kMostSamplesToAsk));
  }
  Packer out;
  out.array(survey.where);
  out.number(survey.answer_bytes);
  out.array(survey.draft);
  const std::vector<std::uint8_t> head = out.finish();
  Segment segment =
      Segment::create("stoker-survey", head.size() + (to_size(samples) * survey.answer_bytes));
  copy_bytes(head, segment.bytes().data());
  return SurveySheet(std::move(segment));
}

SurveySheet::SurveySheet(Segment segment, std::function<void()> alive)
    : segment_(std::move(segment)) {
  Unpacker in(segment_.bytes());
  where_ = in.text();
  answer_bytes_ = in.number();
  const Bytes draft = in.array<std::uint8_t>();
  draft_.emplace(open_index(draft, std::move(alive)));
  const std::size_t head =
      round_up(to_size(draft.data() - segment_.bytes().data()) + draft.size(), 8);
  answers_ = segment_.bytes().subspan(head, to_size(draft_->size()) * answer_bytes_);
}

}  // namespace stoker
