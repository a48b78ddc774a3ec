#pragma once

#include <deque>
#include <functional>
#include <memory>

#include "daemon/sharing/job.hpp"
#include "shm/ring_layout.hpp"

namespace stoker::daemon {

/// A loan older than this many seconds may be taken back, and its client is stalled.
constexpr double kGraceSeconds = 0.05;

struct KeptSlot {
  int ring = 0;
  SlotSummary summary;
  std::shared_ptr<Job> job;
  std::uint32_t first_row = 0;
  std::uint32_t rows = 0;
  double made = 0;
  int loans = 0;
  double last_lent = 0;
};

/// The slots that one log still holds, and when to give each up. It has no clock.
class RetainedSlots {
 public:
  /// `most_rows` bounds what is remembered of a log of very small samples.
  RetainedSlots(std::size_t ring_bytes, std::size_t most_rows)
      : ring_bytes_(ring_bytes), most_rows_(most_rows) {}

  /// The reference holds until the slot is dropped.
  KeptSlot& add(KeptSlot slot);

  /// A slot that was dropped before this was taken back.
  [[nodiscard]] bool holds(std::uint64_t position) const { return position >= reclaimed(); }

  /// The log's writer may overwrite all before this. Only make_room() moves it, so whoever calls
  /// that sees every move and can tell the writer.
  [[nodiscard]] std::uint64_t reclaimed() const { return reclaimed_; }

  /// Drops the oldest slots, to keep room ahead of the writer. One that is on loan is dropped only
  /// if the writer would have to wait, its grace is over, and `may_take_back` agrees. Returns
  /// whether the writer waits for such a grace.
  bool make_room(double now, std::uint32_t wrap_after_slots,
                 const std::function<bool()>& may_take_back,
                 const std::function<void(const KeptSlot&)>& on_drop);

 private:
  void reclaim_to_oldest();

  std::size_t ring_bytes_;
  std::size_t most_rows_;
  std::deque<KeptSlot> slots_;
  std::size_t rows_ = 0;
  std::uint64_t end_ = 0;
  std::uint64_t reclaimed_ = 0;
};

}  // namespace stoker::daemon
