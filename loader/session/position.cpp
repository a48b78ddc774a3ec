#include "loader/session/position.hpp"

#include <utility>

#include "base/text/text.hpp"
#include "stoker/errors.hpp"

namespace stoker {
namespace {

constexpr std::int64_t kBeyondAnyStep = std::int64_t{1} << 50;

void require_epoch(std::int64_t epoch) {
  if (epoch >= 0 && epoch <= kMaxEpoch) return;
  throw PipelineError(fmt::format("epoch: expected 0 to {}, found {}", kMaxEpoch, epoch));
}

std::string shown(const std::string& description) {
  return description.empty() ? "not set" : fmt::format("\"{}\"", description.substr(0, 100));
}

}  // namespace

Position::Position(const Batcher& batcher, State identity, bool waits_for_seek)
    : batcher_(batcher),
      identity_(std::move(identity)),
      waits_for_seek_(waits_for_seek),
      upcoming_(batcher.settle({})),
      reached_(state_at({}, identity_.snapshots)) {}

std::optional<Cursor> Position::begin_epoch(std::int64_t epoch) {
  require_epoch(epoch);
  if (!resuming_) return enter(batcher_.start_after(reached_at_, batcher_.start(epoch, loaded_)));
  if (epoch != loaded_.epoch) {
    throw Error(fmt::format(
        "the state that was loaded is at step {} of epoch {}, so epoch({}) must come before "
        "epoch({}); start the loop over epochs at state.epoch",
        loaded_.step, loaded_.epoch, loaded_.epoch, epoch));
  }
  resuming_ = false;
  return std::nullopt;
}

std::optional<Cursor> Position::load(const State& state) {
  require_match(state);
  require_epoch(state.epoch);
  const std::int64_t positions = batcher_.positions();
  const Cursor cursor = batcher_.cursor_of(state);
  const bool carry_exists =
      state.position >= 0 ||
      (state.position > -kBeyondAnyStep && (-state.position - 1) / positions < state.epoch);
  if (state.step < 0 || state.step > kBeyondAnyStep || cursor.position > positions ||
      !carry_exists || !batcher_.is_between_batches(cursor)) {
    throw PipelineError(
        fmt::format("the state is at step {} and position {}, which epoch {} of {} "
                    "samples does not have",
                    state.step, state.position, state.epoch, positions));
  }
  batcher_.admit(state);
  loaded_ = reached_at_ = cursor;
  reached_ = state_at(cursor, state.snapshots);
  resuming_ = true;
  return enter(loaded_);
}

void Position::require_match(const State& state) const {
  if (const bool is_mixed = reached_.parts != nullptr; state.parts.empty() == is_mixed) {
    throw PipelineError(fmt::format("the state is of another run: {}",
                                    is_mixed ? "its source was not a mixture"
                                             : "its source was a mixture, and this one is not"));
  }
  std::string differences;
  const auto compare = [&](std::string_view key, const auto& saved, const auto& here) {
    if (saved == here) return;
    differences += fmt::format("{}{} is {} in the state and {} here",
                               differences.empty() ? "" : "; ", key, saved, here);
  };
  compare("seed", state.seed, identity_.seed);
  compare("shuffle", state.shuffle, identity_.shuffle);
  compare("the number of samples", state.samples, identity_.samples);
  if (state.samples == identity_.samples) {
    compare("the fingerprint of the data (its file names and labels)",
            state.fingerprint.substr(0, 40), identity_.fingerprint);
  }
  compare("shuffle.block", state.block, identity_.block);
  compare("shuffle.window", state.window, identity_.window);
  compare("shuffle.buffer", state.buffer, identity_.buffer);
  compare("lanes", state.lanes, identity_.lanes);
  compare("subset", shown(state.subset), shown(identity_.subset));
  compare("weights", shown(state.weights), shown(identity_.weights));
  // Within an epoch, the budget decides which samples have been taken.
  if (differences.empty() && state.position != 0) {
    compare("batch_tokens, which can change only between epochs,", shown(state.batch_tokens),
            shown(identity_.batch_tokens));
    compare("batch_shapes, which can change only between epochs,", shown(state.batch_shapes),
            shown(identity_.batch_shapes));
  }
  if (!differences.empty()) throw PipelineError("the state is of another run: " + differences);
  if (!state.content.empty() && state.content != identity_.content) {
    throw PipelineError(
        "the state is of other data: the samples have the same names, but other values, sizes or "
        R"(bytes (if that is meant, remove "content" from the state))");
  }
}

std::optional<Cursor> Position::enter(Cursor cursor) {
  entry_ = cursor;
  const std::optional<Cursor> first = batcher_.settle(cursor);
  if (std::exchange(upcoming_, first) == first && !waits_for_seek_) return std::nullopt;
  return cursor;
}

DeferredState Position::state_at(Cursor cursor, std::string snapshots) const {
  DeferredState deferred{identity_};
  State& state = deferred.without_parts;
  state.snapshots = std::move(snapshots);
  state.epoch = cursor.epoch;
  state.step = cursor.step;
  state.position = cursor.position;
  batcher_.complete(cursor, deferred);
  return deferred;
}

std::int64_t Position::steps(std::int64_t epoch) const {
  require_epoch(epoch);
  const Cursor from = epoch == entry_.epoch ? entry_ : batcher_.start(epoch, loaded_);
  return from.step + batcher_.steps_left(from);
}

}  // namespace stoker
