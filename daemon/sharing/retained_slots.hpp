#pragma once

#include <deque>
#include <functional>
#include <memory>

#include "daemon/sharing/job.hpp"
#include "shm/circular_log.hpp"

namespace stoker::daemon {

/// A client that keeps a loan for longer than this counts as stalled, and may lose the slot.
constexpr double kGraceSeconds = 0.05;

struct RetainedSlot {
  int ring = 0;
  SlotSummary summary;
  std::shared_ptr<Job> job;
  std::uint32_t first_row = 0;
  std::uint32_t rows = 0;
  double made = 0;
  int loans = 0;
  double last_lent = 0;
};

/// Tracks the slots that one log still holds, and decides when to reclaim each. It has no clock.
class RetainedSlots {
 public:
  /// `most_rows` bounds the bookkeeping for a log of very small samples.
  RetainedSlots(std::size_t ring_bytes, std::size_t most_rows)
      : ring_bytes_(ring_bytes), most_rows_(most_rows) {}

  /// The reference holds until the slot is dropped.
  RetainedSlot& add(RetainedSlot slot);

  /// Whether the slot at this position has not been dropped.
  [[nodiscard]] bool holds(std::uint64_t position) const { return position >= reclaimed(); }

  /// The log's writer may overwrite all before this. Only make_room() moves it, so whoever calls
  /// that sees every move and can tell the writer.
  [[nodiscard]] std::uint64_t reclaimed() const { return reclaimed_; }

  /// Drops the oldest slots, to keep room ahead of the writer. One that is on loan is dropped only
  /// if the writer would have to wait, `kGraceSeconds` have passed, and `may_take_back` agrees.
  /// Returns whether the writer is waiting for that time to pass.
  bool make_room(double now, std::uint32_t wrap_after_slots,
                 const std::function<bool()>& may_take_back,
                 const std::function<void(const RetainedSlot&)>& on_drop);

 private:
  void reclaim_to_oldest();

  std::size_t ring_bytes_;
  std::size_t most_rows_;
  std::deque<RetainedSlot> slots_;
  std::size_t rows_ = 0;
  std::uint64_t end_ = 0;
  std::uint64_t reclaimed_ = 0;
};

}  // namespace stoker::daemon
