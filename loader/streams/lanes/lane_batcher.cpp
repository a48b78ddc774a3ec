#include "loader/streams/lanes/lane_batcher.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "loader/streams/lanes/lane_snapshots.hpp"
#include "stoker/errors.hpp"

namespace stoker {

LaneBatcher::LaneBatcher(const PipelineSpec& spec, const Index& index, const Shard& shard,
                         std::shared_ptr<const LaneLedger> ledger)
    : StreamBatcher(spec),
      index_(index),
      lanes_(index.catalog().lanes),
      world_(shard.world),
      last_batch_(spec.last_batch),
      shuffle_(spec.seed, lane_window(spec, lanes_)),
      ledger_(std::move(ledger)) {
  if (lanes_ % world_ != 0) {
    throw PipelineError(fmt::format(
        "lanes: {} cannot be dealt evenly to {} ranks; make the lanes a multiple of every world "
        "size that you will use",
        lanes_, world_));
  }
  if (world_ > 1 && !steps()) {
    throw PipelineError(fmt::format(
        "steps: each of the {} ranks reads its own lanes, and one that ran out first would leave "
        "the others waiting; set steps, the batches in an epoch (with last_batch \"pad\", lanes "
        "that end sooner give padding rows)",
        world_));
  }
}

void LaneBatcher::admit(const State& state) const { read_snapshots(state.snapshots); }

std::int64_t LaneBatcher::first_needed(Cursor cursor, std::int64_t lane) const {
  return shuffle_.first_needed(turns_before(cursor.position, lane, lanes_));
}

bool LaneBatcher::is_past_steps(Cursor cursor) const { return steps() && cursor.step >= *steps(); }

// The next window of the shuffle is drawn bit by bit, while this one is read.
std::int64_t LaneBatcher::items_for(Cursor cursor, std::int64_t steps_ahead) const {
  if (is_past_steps(cursor)) return 0;
  const std::vector<LaneAccount>& own = ledger_->at(cursor.epoch);
  const std::int64_t ended = world_ == 1 ? std::ranges::count(own, true, &LaneAccount::ended) : 0;
  const std::int64_t live = std::max<std::int64_t>(1, std::ssize(own) - ended);
  const auto last_turn = [&](std::int64_t count) {
    return (cursor.position / lanes_) + (((count * most_rows()) + live - 1) / live);
  };
  const std::int64_t items = last_turn(steps_ahead) + shuffle_.window();
  if (!steps() || steps_left(cursor) > steps_ahead + shuffle_.window() * live) return items;
  return std::min(items, shuffle_.end_needed(last_turn(steps_left(cursor))));
}

LaneBatcher::Fate LaneBatcher::fate_of(Turn turn) const {
  const LaneAccount& lane = *turn.lane;
  if (lane.ended) return turn.number < lane.drawn ? Fate::item : Fate::empty;
  if (lane.drawn >= shuffle_.end_needed(turn.number)) return Fate::item;
  return lane.failure.empty() ? Fate::unknown : Fate::failure;
}

// The state after an epoch's last batch is the next epoch's start, so a step must know whether
// another follows.
std::int64_t LaneBatcher::rows_to_look_ahead(Cursor cursor) const {
  if (world_ > 1 || (steps() && steps_left(cursor) == 1)) return 0;
  return last_batch_ == LastBatch::discard ? most_rows() : 1;
}

std::optional<LaneBatcher::Walk> LaneBatcher::walk(Cursor cursor) const {
  const auto own = ledger_->find(cursor.epoch);
  if (own == ledger_->end()) return std::nullopt;
  std::vector<const LaneAccount*> live;
  for (const LaneAccount& lane : own->second) live.push_back(&lane);

  Walk found;
  std::int64_t rows_left = most_rows();  // Negative while it looks ahead.
  const std::int64_t ahead = rows_to_look_ahead(cursor);
  for (std::int64_t number = cursor.position / lanes_; !live.empty(); ++number) {
    for (const LaneAccount*& lane : live) {
      if ((number * lanes_) + lane->lane < cursor.position) continue;
      const Turn turn{lane, number};
      const Fate fate = fate_of(turn);
      if (fate == Fate::unknown) return std::nullopt;
      if (fate == Fate::empty && world_ == 1) {
        lane = nullptr;
        continue;
      }
      if (fate == Fate::failure) return rows_left > 0 ? Walk{.failed = turn} : found;
      if (fate == Fate::item && rows_left > 0) found.turns.push_back(turn);
      if (fate == Fate::empty && !found.empty) found.empty = turn;
      if (--rows_left == -ahead) return found;
    }
    std::erase(live, nullptr);
  }
  found.is_last = true;
  return found;
}

bool LaneBatcher::is_known(Cursor cursor) const { return is_past_steps(cursor) || walk(cursor); }

std::exception_ptr LaneBatcher::failure_of(Cursor cursor, const Walk& walk) const {
  if (walk.failed) {
    const LaneAccount& lane = *walk.failed->lane;
    const std::int64_t sample = (lane.drawn * lanes_) + lane.lane;
    return std::make_exception_ptr(
        SampleError(fmt::format("{}: {}", index_.location(sample), lane.failure), sample));
  }
  if (walk.empty && last_batch_ != LastBatch::pad) {
    return std::make_exception_ptr(PipelineError(fmt::format(
        "steps: lane {} ended after {} items, in step {} of epoch {}, and the other ranks would "
        "wait for this one until step {}; lower steps, make the lanes endless, or set last_batch "
        "to \"pad\" for padding rows",
        walk.empty->lane->lane, walk.empty->lane->drawn, cursor.step, cursor.epoch,
        steps().value_or(0))));
  }
  const std::int64_t least = last_batch_ == LastBatch::discard ? most_rows() : 1;
  if (world_ > 1 || cursor.step > 0 || std::ssize(walk.turns) >= least) return nullptr;
  return std::make_exception_ptr(PipelineError(fmt::format(
      "there is no batch in epoch {}: the lanes have {} items{}", cursor.epoch, walk.turns.size(),
      walk.turns.empty() ? "" : ", and last_batch \"discard\" drops them all")));
}

Step LaneBatcher::step(Cursor cursor) const {
  if (is_past_steps(cursor)) return end_of_epoch(cursor);
  const Walk found = walk(cursor).value();
  if (auto failure = failure_of(cursor, found)) return failed_step(cursor, std::move(failure));
  const bool is_short = std::ssize(found.turns) < most_rows();
  if (world_ == 1 && (found.turns.empty() || (is_short && last_batch_ == LastBatch::discard))) {
    return end_of_epoch(cursor);
  }

  Step step = end_of_epoch(cursor);
  step.within_stream = true;
  step.places.reserve(found.turns.size());
  step.samples.reserve(found.turns.size());
  for (const auto& [lane, number] : found.turns) {
    const std::int64_t item = shuffle_.item(cursor.epoch, lane->lane, number, lane->drawn);
    step.places.push_back({cursor.epoch, (number * lanes_) + lane->lane});
    step.samples.push_back((item * lanes_) + lane->lane);
  }
  const Cursor next{
      cursor.epoch, cursor.step + 1,
      world_ == 1 ? step.places.back().position + 1 : cursor.position + (most_rows() * world_)};
  fill_up(step);
  if (found.is_last || is_past_steps(next)) return step;
  step.next = next;
  step.snapshots = snapshots_at(next);
  return step;
}

// The epoch's first items are gone, so `wrap` repeats those of the last batch.
void LaneBatcher::fill_up(Step& step) const {
  if (last_batch_ == LastBatch::pad) step.padding = most_rows() - std::ssize(step.places);
  if (last_batch_ != LastBatch::wrap) return;
  for (std::size_t row = 0; std::ssize(step.places) < most_rows(); ++row) {
    step.places.push_back(step.places[row]);
    step.samples.push_back(step.samples[row]);
  }
}

std::string LaneBatcher::snapshots_at(Cursor cursor) const {
  std::string text;
  for (const LaneAccount& lane : ledger_->at(cursor.epoch)) {
    if (const auto* const kept = lane.snapshot_for(first_needed(cursor, lane.lane))) {
      text += kept->text;
    }
  }
  return text;
}

}  // namespace stoker
