#include "daemon/sharing/retained_slots.hpp"

namespace stoker::daemon {
namespace {

/// Remembering a slot takes about as much as this many rows.
constexpr std::size_t kRowsForSlot = 8;

}  // namespace

KeptSlot& RetainedSlots::add(KeptSlot slot) {
  end_ = Log::end_of(slot.summary);
  rows_ += slot.rows + kRowsForSlot;
  return slots_.emplace_back(std::move(slot));
}

bool RetainedSlots::make_room(double now, std::uint32_t wrap_after_slots,
                              const std::function<bool()>& may_take_back,
                              const std::function<void(const KeptSlot&)>& on_drop) {
  reclaim_to_oldest();  // The first slot on an empty shelf may lie a whole lap further on.
  const Log log(ring_bytes_, wrap_after_slots);
  // With room for two slots, the writer goes on to the second before this hears of the first.
  const std::uint64_t wanted = log.needed_for(2, end_);
  while (!slots_.empty() && (reclaimed() < wanted || rows_ > most_rows_)) {
    const KeptSlot& oldest = slots_.front();
    // No new loan from now on, or one after another could keep it for ever.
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
