#include "workers/program/sound_survey.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/system/faults.hpp"
#include "data/codecs/audio/audio_decoder.hpp"
#include "workers/program/field_loader.hpp"
#include "workers/program/values/column.hpp"

namespace stoker {
namespace {

/// The commonest format among this many clips wins, so that a stray one at the start does not.
constexpr std::size_t kVotingClips = 5;

/// How far into the source to look for that many clips that can be read.
constexpr std::int64_t kMostSurveyedSamples = 1000;

/// Reads the headers of the first files that a field makes before one of its steps.
std::vector<AudioInfo> first_clips(const FieldPlan& field, std::size_t step, Source& source,
                                   const Index& index, WorkerContext context,
                                   const std::function<void()>& alive) {
  FieldPlan before;
  before.steps.assign(field.steps.begin(), field.steps.begin() + static_cast<std::ptrdiff_t>(step));
  ColumnValue column(source, index, field.columns, context);
  FieldLoader loader(before, column, context);
  AudioDecoder decoder;
  std::vector<AudioInfo> clips;
  const std::int64_t end = std::min(index.size(), kMostSurveyedSamples);
  for (std::int64_t sample = 0; sample < end && clips.size() < kVotingClips; ++sample) {
    alive();
    // A sample that always fails is skipped. Its fault is reported when it is loaded.
    try {
      const Place place{0, sample};
      source.turn_to(index, sample, place);
      column.locate(sample);
      loader.open(Handoff::finished, place);
      clips.push_back(decoder.open(loader.finished(), context.limits));
    } catch (const BadData&) {
      continue;
    } catch (const UserFault&) {
      continue;
    } catch (const LastingFault&) {
      continue;
    } catch (const IoFault& fault) {
      throw ListingFault(fmt::format("{}: {}", index.location(sample), fault.what()));
    }
  }
  return clips;
}

/// The value that most clips have. Of values that are equally common, the first is taken.
int most_common(const std::vector<AudioInfo>& clips, int AudioInfo::* property) {
  if (clips.empty()) return RequiredSound::kUnknown;
  const auto votes = [&](const AudioInfo& clip) {
    return std::ranges::count(clips, clip.*property, property);
  };
  return std::ranges::max(clips, {}, votes).*property;
}

/// Such an op may mix channels itself. It cannot resample, since it is not told the rate.
bool has_user_op_after(const FieldPlan& field, std::size_t step) {
  return std::ranges::any_of(std::span(field.steps).subspan(step), [](const ValueStep& later) {
    return std::holds_alternative<UserStep>(later);
  });
}

}  // namespace

std::vector<RequiredSound> survey_sound(const Plan& plan, Source& source, const Index& index,
                                        std::span<const std::unique_ptr<UserOp>> user_ops,
                                        const std::function<void()>& alive) {
  Meter meter;
  std::vector<RequiredSound> all;
  for (const FieldPlan& field : plan.fields) {
    for (std::size_t step = 0; step < field.steps.size(); ++step) {
      const auto* const audio = std::get_if<AudioStep>(&field.steps[step]);
      if (audio == nullptr) continue;
      RequiredSound& required = all.emplace_back();
      const bool needs_rate = !audio->op.sample_rate;
      const bool needs_channels = !audio->op.channels && !has_user_op_after(field, step);
      if (!needs_rate && !needs_channels) continue;
      const std::vector<AudioInfo> clips =
          first_clips(field, step, source, index, {plan.limits, meter, user_ops}, alive);
      if (needs_rate) required.sample_rate = most_common(clips, &AudioInfo::sample_rate);
      if (needs_channels) required.channels = most_common(clips, &AudioInfo::channels);
    }
  }
  return all;
}

}  // namespace stoker
