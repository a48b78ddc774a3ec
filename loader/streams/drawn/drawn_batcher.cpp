#include "loader/streams/drawn/drawn_batcher.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "pipeline/order/fixed_batcher.hpp"
#include "stoker/errors.hpp"

namespace stoker {
namespace {

/// Marking may cost the iterator a call of `state_dict`, so small batches share a mark.
constexpr std::int64_t kLeastBetweenMarks = 32;

/// The steps to draw for, beyond those that the loader has buffers for.
constexpr std::int64_t kStepsAhead = 2;

}  // namespace

DrawnSizes::DrawnSizes(const PipelineSpec& spec, const Shard& shard, DrawnRanks ranks)
    : sharers(ranks == DrawnRanks::same ? shard.world : 1),
      stride(spec.batch_size * sharers),
      window(shuffle_buffer(spec)) {}

ItemQueue::Pass DrawnSizes::pass(std::int64_t epoch) const {
  const std::int64_t windows = (std::max(stride, kLeastBetweenMarks) + window - 1) / window;
  return {.epoch = epoch, .marks_every = windows * window};
}

std::int64_t DrawnSizes::most_items(std::int64_t buffers) const {
  return ((buffers + kStepsAhead + 1) * stride) + (3 * window);
}

DrawnBatcher::DrawnBatcher(const PipelineSpec& spec, const Shard& shard,
                           std::shared_ptr<ItemBuffer> items)
    : StreamBatcher(spec),
      items_(std::move(items)),
      shard_(shard),
      sizes_(spec, shard, items_->ranks()),
      owner_(sizes_.sharers == 1 ? Bookmark{shard.rank, shard.world} : Bookmark()),
      last_batch_(spec.last_batch),
      shuffle_(spec.seed, sizes_.window) {}

// Another rank's mark is of no use, but its turn is this rank's too.
Bookmark DrawnBatcher::bookmark_of(Cursor cursor, const std::string& snapshots) const {
  if (snapshots.empty()) return {0, owner_.world, cursor.epoch, cursor.position / owner_.world};
  Bookmark found = Bookmark::from_text(snapshots);
  if (found.rank != owner_.rank || found.world != owner_.world) found.mark.reset();
  return found;
}

void DrawnBatcher::admit(const State& state) const {
  const Bookmark to = bookmark_of({state.epoch, state.step, state.position}, state.snapshots);
  if (to.turn > 0 && to.world != owner_.world) {
    throw PipelineError(fmt::format(
        "the state is in the middle of {} ranks' streams, and there are {} here; each rank draws "
        "its own items, so resume with as many ranks as saved the state",
        to.world, owner_.world));
  }
  if (items_->traits().replays || (to.mark && !to.mark->saved.empty())) return;
  if (to.turn == 0 && !state.snapshots.empty()) return;  // It was saved at the stream's end.
  if (const std::scoped_lock lock(mutex_); to.turn == run_.taken) return;
  if (!state.snapshots.empty() && to.rank != owner_.rank) {
    throw PipelineError(
        "the state is another rank's, and this rank's stream cannot be replayed; save and load a "
        "state on each rank");
  }
  throw PipelineError(fmt::format(
      "the state is after item {} of a stream that can be read only once, as a generator or a "
      "pipe, "
      "so it cannot be replayed to resume there; use a source that can start again (in Python, an "
      "object with __iter__, an iterator with state_dict and load_state_dict, or Generated)",
      to.turn));
}

void DrawnBatcher::seek(Cursor cursor, const std::string& snapshots) {
  const std::scoped_lock lock(mutex_);
  const ItemQueue::Traits& traits = items_->traits();
  const Bookmark to = bookmark_of(cursor, snapshots);
  const bool has_saved = to.mark && !to.mark->saved.empty();
  run_.epoch = cursor.epoch;
  run_.planned.clear();
  if (has_saved || (traits.replays && to.turn > 0)) {
    ItemQueue::Pass pass = sizes_.pass(to.epoch);
    pass.first = shuffle_.first_needed(to.turn);
    if (to.mark && to.mark->item <= pass.first) pass.from = to.mark;
    begin_pass(std::move(pass), to.turn);
  } else if (run_.is_fresh ? traits.takes_epoch && run_.pass_epoch != cursor.epoch
                           : traits.replays) {
    begin_pass(sizes_.pass(cursor.epoch), 0);
  } else if (run_.is_fresh) {
    run_.pass_epoch = cursor.epoch;
  }
  set_bounds();
}

void DrawnBatcher::begin_pass(ItemQueue::Pass pass, std::int64_t turn) const {
  run_ = {pass.epoch, run_.epoch, turn, {}, /*is_fresh=*/turn == 0 && !pass.from};
  items_->begin(std::move(pass));
}

void DrawnBatcher::on_taken() const {
  const std::scoped_lock lock(mutex_);
  run_.taken = run_.planned.at(0);
  run_.planned.pop_front();
  run_.is_fresh = false;
  set_bounds();
}

// `keep` splits the last two steps anew if the very last would leave a rank without a row.
std::int64_t DrawnBatcher::needed_for(std::int64_t turn) const {
  const bool may_split = last_batch_ == LastBatch::keep && sizes_.sharers > 1;
  return shuffle_.end_needed(turn + sizes_.stride + (may_split ? sizes_.sharers : 0) - 1);
}

// The next window of the shuffle is drawn while this one is loaded.
void DrawnBatcher::set_bounds() const {
  const std::int64_t ahead = ((kStepsAhead - 1) * sizes_.stride) + sizes_.window - 1;
  items_->set_bounds({.kept = shuffle_.first_needed(run_.taken),
                      .needed = needed_for(run_.taken),
                      .wanted = needed_for(run_.turn() + ahead)});
}

bool DrawnBatcher::is_known(Cursor cursor) const {
  const std::scoped_lock lock(mutex_);
  if (cursor.epoch != run_.epoch) return false;
  const ItemBuffer::Progress progress = items_->progress(needed_for(run_.turn()));
  return progress.is_over() || progress.ready >= needed_for(run_.turn());
}

// What is planned must not depend on how far the drawing has got. So an end counts only if it comes
// before the items that the step needs.
Step DrawnBatcher::step(Cursor cursor) const {
  const std::scoped_lock lock(mutex_);
  const ItemBuffer::Progress progress = items_->progress(0);
  std::int64_t turn = run_.turn();
  Step step;
  if (progress.ready >= needed_for(turn)) {
    step = plan_rows(cursor, needed_for(turn), turn);
  } else if (progress.end) {
    step = plan_near_end(cursor, *progress.end, turn);
  } else {
    step = failed_step(cursor, progress.failure);
  }
  if (steps() && cursor.step + 1 >= *steps()) step.next = {cursor.epoch + 1, 0, 0};
  const bool ends_pass = step.next.epoch != cursor.epoch && items_->traits().replays;
  if (step.snapshots.empty() && !ends_pass) {
    step.snapshots = Bookmark{owner_.rank, owner_.world, run_.pass_epoch, turn,
                              items_->mark_for(shuffle_.first_needed(turn - 1))}
                         .to_text();
  }
  run_.planned.push_back(turn);
  set_bounds();
  return step;
}

Step DrawnBatcher::plan_near_end(Cursor cursor, const ItemQueue::Mark& end,
                                 std::int64_t& turn) const {
  if (const std::string problem = problem_with_end(cursor, end.item); !problem.empty()) {
    return failed_step(cursor, std::make_exception_ptr(PipelineError(problem)));
  }
  const std::int64_t left = end.item - turn;
  const bool has_rows = left >= (last_batch_ == LastBatch::discard ? sizes_.stride : 1);
  Step step = has_rows ? plan_rows(cursor, end.item, turn) : end_of_epoch(cursor);
  if (has_rows && turn < end.item) return step;
  turn = end.item;
  step.next = {cursor.epoch + 1, 0, 0};
  // What the iterator has at its end is what the next pass starts from.
  const ItemQueue::Mark start{.saved = end.saved};
  step.snapshots = Bookmark{owner_.rank, owner_.world, step.next.epoch, 0, start}.to_text();
  return step;
}

// `length` is the pass's, or else `needed_for(turn)`. This moves `turn` past the step.
Step DrawnBatcher::plan_rows(Cursor cursor, std::int64_t length, std::int64_t& turn) const {
  // The step is the first of an epoch of the items that are left. So the rows that `wrap` and
  // `even` repeat are its own: the true epoch's first items are gone.
  const int rank = shard_.rank - owner_.rank;
  const std::int64_t left = length - turn;
  Step step = FixedBatcher({left, most_rows(), last_batch_, rank, sizes_.sharers}).step({});
  const std::int64_t covered =
      step.next.epoch == 0 ? step.next.position : std::min(left, sizes_.stride);
  for (Place& place : step.places) {
    step.samples.push_back(shuffle_.item(run_.pass_epoch, 0, turn + place.position, length));
    place = {cursor.epoch, cursor.position + (owner_.rank * most_rows()) + place.position};
  }
  step.at = cursor;
  step.next = {cursor.epoch, cursor.step + 1, cursor.position + (covered * owner_.world)};
  step.within_stream = true;
  turn += covered;
  return step;
}

std::string DrawnBatcher::problem_with_end(Cursor cursor, std::int64_t length) const {
  const std::int64_t left = length - run_.turn();
  if (left < 0) {
    return fmt::format("the state is after item {}, and the stream has only {}", run_.turn(),
                       length);
  }
  if (left == 0 && cursor.step == 0) {
    return fmt::format(
        "the stream has no items for epoch {}: it is spent. A generator or a pipe can be read only "
        "once; for several epochs, use a source that can start again (in Python, an object with "
        "__iter__, or Generated)",
        cursor.epoch);
  }
  if (left >= sizes_.stride) return {};
  if (owner_.world > 1) {
    return fmt::format(
        "the stream of rank {} ended in step {} of epoch {}, and the other ranks would wait for it "
        "until step {}; lower steps, or make the stream endless",
        owner_.rank, cursor.step, cursor.epoch, steps().value_or(0));
  }
  if (cursor.step > 0 || last_batch_ != LastBatch::discard) return {};
  return fmt::format(
      "there is no batch in epoch {}: {} items do not fill one, and last_batch \"discard\" drops "
      "them all (lower batch_size, or set last_batch to \"keep\")",
      cursor.epoch, left);
}

}  // namespace stoker
