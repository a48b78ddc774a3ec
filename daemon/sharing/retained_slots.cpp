#include "daemon/sharing/retained_slots.hpp"

namespace stoker::daemon {
namespace {

/// The bookkeeping for a slot takes about as much memory as that for this many rows.
constexpr std::size_t kRowsForSlot = 8;

}  // namespace

RetainedSlot& RetainedSlots::add(RetainedSlot slot) {
  end_ = LogLayout::end_of(slot.summary);
  rows_ += slot.rows + kRowsForSlot;
  return slots_.emplace_back(std::move(slot));
}

bool RetainedSlots::make_room(double now, std::uint32_t wrap_after_slots,
                              const std::function<bool()>& may_take_back,
                              const std::function<void(const RetainedSlot&)>& on_drop) {
  // If the log was empty and the writer wrapped early, the oldest slot lies far past `reclaimed_`.
  // Unless that moves up to it, the writer can wait for ever for room that is free.
  reclaim_to_oldest();
  const LogLayout log(ring_bytes_, wrap_after_slots);
  // With room for two slots, the writer need not wait for the daemon between them.
  const std::uint64_t wanted = log.needed_for(2, end_);
  while (!slots_.empty() && (reclaimed() < wanted || rows_ > most_rows_)) {
    const RetainedSlot& oldest = slots_.front();
    // Stop lending it, or overlapping loans could keep it for ever.
    for (Job::Result& result :
         std::span(oldest.job->results).subspan(oldest.first_row, oldest.rows)) {
      result.slot = nullptr;
    }
    if (oldest.loans > 0) {
      if (reclaimed() >= log.needed_for(1, end_) && rows_ <= 2 * most_rows_) return false;
      if (now - oldest.last_lent < kGraceSeconds) return true;
      if (!may_take_back()) return false;
    }
    on_drop(oldest);
    rows_ -= oldest.rows + kRowsForSlot;
    slots_.pop_front();
    reclaim_to_oldest();
  }
  return false;
}

void RetainedSlots::reclaim_to_oldest() {
  reclaimed_ = slots_.empty() ? end_ : slots_.front().summary.position;
}

}  // namespace stoker::daemon
