#include "pipeline/order/requested_batcher.hpp"

#include "base/tensor/shape.hpp"
#include "base/text/text.hpp"
#include "stoker/errors.hpp"

namespace stoker {

Cursor RequestedBatcher::add(std::span<const std::int64_t> samples, std::uint64_t key) {
  if (samples.empty() || std::ssize(samples) > most_rows_) {
    throw Error(fmt::format("request: expected 1 to {} samples, which is the batch_size, found {}",
                            most_rows_, samples.size()));
  }
  for (const std::int64_t sample : samples) {
    if (sample >= 0 && sample < samples_) continue;
    throw Error(fmt::format("request: there is no sample {} among {}", sample, samples_));
  }
  const std::scoped_lock lock(mutex_);
  requests_.push_back({{samples.begin(), samples.end()}, key});
  return {0, first_step_ + std::ssize(requests_) - 1, 0};
}

void RequestedBatcher::forget_before(Cursor cursor) {
  const std::scoped_lock lock(mutex_);
  for (; first_step_ < cursor.step; ++first_step_) requests_.pop_front();
}

Cursor RequestedBatcher::start(std::int64_t /*epoch*/, Cursor /*known*/) const {
  return {0, steps_left({}), 0};
}

std::int64_t RequestedBatcher::steps_left(Cursor cursor) const {
  const std::scoped_lock lock(mutex_);
  return first_step_ + std::ssize(requests_) - cursor.step;
}

std::optional<Cursor> RequestedBatcher::settle(Cursor cursor) const {
  return steps_left(cursor) > 0 ? std::optional(cursor) : std::nullopt;
}

Step RequestedBatcher::step(Cursor cursor) const {
  const std::scoped_lock lock(mutex_);
  const Request& request = requests_.at(to_size(cursor.step - first_step_));
  // The key's top 31 bits are the epoch, and its other 33 lie above the row in the position.
  const auto epoch = static_cast<std::int64_t>(request.key >> 33U);
  const auto first = static_cast<std::int64_t>((request.key << 31U) >> 2U);
  Step step{.at = cursor, .next = {0, cursor.step + 1, 0}, .samples = request.samples};
  step.places.reserve(request.samples.size());
  for (std::int64_t row = 0; row < std::ssize(request.samples); ++row) {
    step.places.push_back({epoch, first + row});
  }
  return step;
}

}  // namespace stoker
