#pragma once

#include <optional>

#include "pipeline/order/batcher.hpp"
#include "stoker/state.hpp"

namespace stoker {

/// Where the caller is in the stream of batches: which epoch it asked for, what comes next, and
/// what state describes that.
class Position {
 public:
  /// `identity` is the state at the very start. The batcher must outlive it. If it
  /// `waits_for_seek`, no epoch is loaded before it is asked for.
  Position(const Batcher& batcher, State identity, bool waits_for_seek = false);

  /// These two return the cursor to seek to, if it is not the one that is already being loaded.
  std::optional<Cursor> begin_epoch(std::int64_t epoch);
  std::optional<Cursor> load(const State& state);

  /// Whether the epoch begun has another batch.
  [[nodiscard]] bool has_next() const { return upcoming_ && upcoming_->epoch == entry_.epoch; }

  /// A batch was taken from the mailbox, even if it failed. `next` is the cursor after it.
  void skip_to(Cursor next) {
    upcoming_ = batcher_.settle(next);
    taken_to_ = std::move(next);
  }

  /// The batcher has gained a step, at its end.
  void add(Cursor step) { upcoming_ = upcoming_.value_or(step); }

  /// That batch reached the caller, so `state` moves past it.
  void handed_out(DeferredState after) {
    reached_ = std::move(after);
    reached_at_ = taken_to_;
  }

  [[nodiscard]] const DeferredState& state() const { return reached_; }
  [[nodiscard]] DeferredState state_at(Cursor cursor, std::string snapshots) const;
  [[nodiscard]] std::int64_t steps(std::int64_t epoch) const;

 private:
  std::optional<Cursor> enter(Cursor cursor);
  void require_match(const State& state) const;

  const Batcher& batcher_;
  State identity_;
  bool waits_for_seek_;
  Cursor loaded_;  ///< From the last state loaded. With `rollover`, it decides later carries.
  bool resuming_ = false;
  Cursor entry_;                    ///< Where the current epoch was entered.
  std::optional<Cursor> upcoming_;  ///< Of the next batch that the mailbox will give.
  DeferredState reached_;           ///< After the last batch that was handed out.
  Cursor reached_at_;               ///< The cursor of `reached_`.
  Cursor taken_to_;                 ///< After the last batch that was taken from the mailbox.
};

}  // namespace stoker
