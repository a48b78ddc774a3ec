#include "workers/pool/survey_dealer.hpp"

#include <algorithm>
#include <utility>

#include "workers/pool/placer.hpp"

namespace stoker {
namespace {

// A range should last long enough to hide the messages, and no longer, so that all end together.
constexpr double kRangeSeconds = 0.05;
constexpr std::int64_t kLongestRange = 1 << 14;

}  // namespace

SurveyDealer::SurveyDealer(int workers, const SurveyRange& all)
    : workers_(to_size(workers)), left_(all), samples_(all.end - all.begin) {}

std::optional<SurveyRange> SurveyDealer::deal(int worker, double now) {
  Worker& self = workers_[to_size(worker)];
  if (self.held || (retries_.empty() && left_.begin == left_.end)) return std::nullopt;
  const bool is_retry = !retries_.empty();
  SurveyRange& from = is_retry ? retries_.front().range : left_;
  const std::int64_t end = std::min(from.end, from.begin + (is_retry ? 1 : self.length));
  self.held = Work{{from.survey, std::exchange(from.begin, end), end},
                   is_retry ? retries_.front().strikes : 0};
  self.since = now;
  if (is_retry && from.begin == from.end) retries_.pop_front();
  return self.held->range;
}

bool SurveyDealer::finish(int worker, double now) {
  Worker& self = workers_[to_size(worker)];
  if (!self.held) return false;
  const std::int64_t length = self.held->range.end - self.held->range.begin;
  answered_ += length;
  self.held.reset();
  const bool was_quick = now - self.since < kRangeSeconds;
  self.length = std::clamp<std::int64_t>(was_quick ? 2 * length : length / 2, 1, kLongestRange);
  return true;
}

std::optional<std::int64_t> SurveyDealer::lose(int worker) {
  std::optional<Work> work = std::exchange(workers_[to_size(worker)], {}).held;
  if (!work) return std::nullopt;
  const SurveyRange& range = work->range;
  if (range.end - range.begin == 1 && ++work->strikes >= Placer::kStrikes) return range.begin;
  retries_.push_front(*work);
  return std::nullopt;
}

bool SurveyDealer::busy(int worker) const { return workers_[to_size(worker)].held.has_value(); }

}  // namespace stoker
