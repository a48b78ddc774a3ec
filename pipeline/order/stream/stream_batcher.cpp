#include "pipeline/order/stream/stream_batcher.hpp"

#include <algorithm>
#include <utility>

#include "stoker/errors.hpp"

namespace stoker {

std::int64_t StreamBatcher::steps_left(Cursor cursor) const {
  if (steps_) return std::max<std::int64_t>(0, *steps_ - cursor.step);
  throw Error(
      "a stream has no length, since its end is found only by reading it; to give its epochs one, "
      "set the pipeline's steps");
}

std::optional<Cursor> StreamBatcher::settle(Cursor cursor) const {
  return cursor.epoch <= kMaxEpoch ? std::optional(cursor) : std::nullopt;
}

Step StreamBatcher::failed_step(Cursor cursor, std::exception_ptr failure) {
  Step step = end_of_epoch(cursor);
  step.failure = std::move(failure);
  return step;
}

}  // namespace stoker
