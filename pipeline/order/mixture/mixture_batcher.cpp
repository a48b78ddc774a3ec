#include "pipeline/order/mixture/mixture_batcher.hpp"

#include <algorithm>
#include <utility>

#include "base/tensor/shape.hpp"

namespace stoker {

// Going back may reach a point where the offsets would take a part to before its first sample. The
// order there is that of a new run.
Cursor MixtureBatcher::with_offsets_of(const Cursor& known, Cursor cursor) const {
  cursor.offsets = known.offsets;
  if (!cursor.offsets || draws_->drawn(cursor) >= draws_->drawn(known)) return cursor;
  const auto is_begun = [](const PartState& part) { return part.taken >= 0; };
  if (draws_->drawn(cursor) < 0 || !std::ranges::all_of(draws_->parts_at(cursor), is_begun)) {
    cursor.offsets = nullptr;
  }
  return cursor;
}

Cursor MixtureBatcher::start(std::int64_t epoch, Cursor known) const {
  draws_->require_reachable({epoch, 0});
  return with_offsets_of(known, places_.start(epoch, known));
}

// An epoch that is left for the next one ends there, so that no draw is skipped.
Cursor MixtureBatcher::start_after(const Cursor& reached, Cursor start) const {
  const bool is_left_early = reached.step > 0 && start.epoch == reached.epoch + 1;
  if (!is_left_early) return with_offsets_of(reached, std::move(start));
  start.offsets = draws_->offsets_to_go_on(reached, {start.epoch, start.position});
  return start;
}

std::optional<Cursor> MixtureBatcher::settle(Cursor cursor) const {
  std::optional<Cursor> settled = places_.settle(cursor);
  if (settled) settled->offsets = std::move(cursor.offsets);
  return settled;
}

Cursor MixtureBatcher::cursor_of(const State& state) const {
  const Place place{state.epoch, state.position};
  const Place counted_at{state.drawn_epoch, state.drawn_position};
  draws_->require_reachable(place);
  draws_->require_reachable(counted_at);
  // If epochs have become shorter, this one may be over. No draw is lost by that.
  Cursor counted{counted_at.epoch, state.step, std::min(counted_at.position, positions())};
  counted.offsets = draws_->offsets_for(state, counted);
  if (place == counted_at) return counted;
  return with_offsets_of(counted, {place.epoch, state.step, place.position});
}

void MixtureBatcher::complete(const Cursor& cursor, DeferredState& state) const {
  state.without_parts.drawn = draws_->drawn(cursor);
  state.without_parts.drawn_epoch = cursor.epoch;
  state.without_parts.drawn_position = cursor.position;
  state.parts = [draws = draws_, cursor] { return draws->parts_at(cursor); };
}

// Each part's rows are spread evenly along its tracks. So when the rows of all parts are lined up
// together, a rank's stretch has the proportions, and about the same tracks at every step.
FixedBatcher::Deal MixtureBatcher::by_tracks(const Cursor& cursor) const {
  return [this, cursor](std::int64_t first, std::int64_t count, std::int64_t skipped,
                        std::int64_t rows) {
    std::vector<std::pair<double, std::int64_t>> line;
    line.reserve(to_size(count));
    for (std::int64_t position = first; position < first + count; ++position) {
      line.emplace_back(draws_->along_tracks({cursor.epoch, position}, cursor.offsets.get()),
                        position);
    }
    const auto own = line.begin() + skipped;
    std::ranges::nth_element(line, own);
    std::ranges::nth_element(own, own + rows, line.end());
    std::vector<std::int64_t> positions(to_size(rows));
    std::transform(own, own + rows, positions.begin(), [](const auto& row) { return row.second; });
    std::ranges::sort(positions);
    return positions;
  };
}

Step MixtureBatcher::step(Cursor cursor) const {
  Step step = places_.dealt_step(cursor, has_windows_ ? by_tracks(cursor) : nullptr);
  step.next.offsets = cursor.offsets;
  step.samples.reserve(step.places.size());
  for (const Place place : step.places) {
    step.samples.push_back(draws_->sample_at(place, cursor.offsets.get()));
  }
  step.replacement = [this](std::int64_t bad, Place place, int attempt) {
    return draws_->replacement(bad, place, attempt);
  };
  return step;
}

}  // namespace stoker
