#include "pipeline/order/fixed_batcher.hpp"

#include <algorithm>

namespace stoker {
namespace {

__extension__ using Wide = __int128;

/// The rows that all ranks get in a step that covers this many positions.
std::int64_t with_repeats(const FixedBatcher::Settings& settings, std::int64_t covered) {
  if (settings.last_batch == LastBatch::wrap) return settings.batch_size * settings.world;
  if (settings.last_batch != LastBatch::even) return covered;
  return (covered + settings.world - 1) / settings.world * settings.world;
}

}  // namespace

FixedBatcher::FixedBatcher(const Settings& settings)
    : settings_(settings),
      stride_(settings.batch_size * settings.world),
      dealer_(settings.tracks, settings.world) {}

Cursor FixedBatcher::start(std::int64_t epoch, Cursor known) const {
  if (settings_.last_batch != LastBatch::rollover) return {epoch, 0, 0};
  if (epoch == known.epoch && known.step == 0) return known;
  if (epoch <= known.epoch) known = {};
  const Wide between = (Wide{epoch - known.epoch} * settings_.positions) - known.position;
  return {epoch, 0, -static_cast<std::int64_t>(between % stride_)};
}

std::int64_t FixedBatcher::steps_left(Cursor cursor) const {
  const std::int64_t left = settings_.positions - cursor.position;
  const bool whole_steps_only =
      settings_.last_batch == LastBatch::discard || settings_.last_batch == LastBatch::rollover;
  return (whole_steps_only ? left : left + stride_ - 1) / stride_;
}

std::optional<Cursor> FixedBatcher::settle(Cursor cursor) const {
  if (has_step(cursor)) return cursor;
  std::int64_t epochs = 1;
  if (settings_.last_batch == LastBatch::rollover) {
    epochs = (stride_ + cursor.position - 1) / settings_.positions;
  }
  Cursor next = start(cursor.epoch + epochs, cursor);
  if (!has_step(next)) return std::nullopt;
  return next;
}

std::int64_t FixedBatcher::covered_by(Cursor cursor) const {
  const std::int64_t left = settings_.positions - cursor.position;
  // If a full step would leave fewer rows than ranks for the last step, split the rest evenly
  // between the two steps, so that no rank gets an empty batch.
  const bool splits = settings_.last_batch == LastBatch::keep && left > stride_ &&
                      left - stride_ < settings_.world && left / 2 >= settings_.world;
  return splits ? (left + 1) / 2 : std::min(stride_, left);
}

Step FixedBatcher::step(Cursor cursor) const {
  if (settings_.tracks == 1) return dealt_step(std::move(cursor), nullptr);
  return dealt_step(std::move(cursor), std::bind_front(&TrackDealer::deal, &dealer_));
}

Step FixedBatcher::dealt_step(Cursor cursor, const Deal& deal) const {
  const std::int64_t covered = covered_by(cursor);
  const std::int64_t dealt = with_repeats(settings_, covered);
  const std::int64_t share = dealt / settings_.world;
  const std::int64_t extra = dealt % settings_.world;
  const std::int64_t rank = settings_.rank;
  const std::int64_t skipped = (rank * share) + std::min(rank, extra);
  const std::int64_t rows = share + (rank < extra ? 1 : 0);

  Step step;
  step.at = cursor;
  step.places.reserve(static_cast<std::size_t>(rows));
  const auto add = [&](std::int64_t position) {
    const std::int64_t back = position < 0 ? ((-position - 1) / settings_.positions) + 1 : 0;
    const std::int64_t in_epoch = (position + (back * settings_.positions)) % settings_.positions;
    step.places.push_back({cursor.epoch - back, in_epoch});
  };
  // Repeats must come last when the ranks' batches are joined, so a step that has any is sliced.
  if (deal && settings_.world > 1 && dealt == covered) {
    std::ranges::for_each(deal(cursor.position, dealt, skipped, rows), add);
  } else {
    for (std::int64_t row = 0; row < rows; ++row) add(cursor.position + skipped + row);
  }
  const std::int64_t least = settings_.last_batch == LastBatch::pad ? settings_.batch_size : 1;
  step.padding = std::max<std::int64_t>(0, least - rows);
  step.next = {cursor.epoch, cursor.step + 1, cursor.position + covered};
  if (!has_step(step.next)) step.next = start(cursor.epoch + 1, step.next);
  return step;
}

}  // namespace stoker
