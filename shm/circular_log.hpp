#pragma once

// The ring of a daemon's worker. Slots lie end to end and stay after their headers are released,
// so that a client which asks for the same rows later can still read them:
//
//   control page | slot, slot, slot, ... and from the start again
//
// A position counts bytes from the first ever written, so it never repeats.
//
// Invariants, besides those of ring_layout.hpp:
// - A slot is contiguous. If a full one would not fit before the end, the writer skips the rest.
// - Only the daemon stores to `reclaimed`, and the writer overwrites nothing at or after it. So a
//   client that finds `reclaimed` not past a slot after reading it has read it intact.
// - The daemon wakes the writer after every change of `reclaimed` or `wrap_after_slots`.
// - The daemon says where a new writer goes on, so what a dead one left uncommitted is ignored.

#include <algorithm>
#include <cstring>

#include "shm/slot_area.hpp"

namespace stoker {

constexpr std::size_t kMostLogSlotBytes = std::size_t{8} << 20;

/// The arithmetic of positions.
///
/// Cycling through a large log is slower than staying in the CPU's cache. With `wrap_after_slots`
/// other than 0, only that many slots at the log's start are used, each always at the same offset.
class LogLayout {
 public:
  explicit LogLayout(std::size_t ring_bytes, std::uint32_t wrap_after_slots = 0)
      : capacity_(ring_bytes - kRingPage),
        wrap_after_slots_(wrap_after_slots),
        slot_size_(std::min(kMostLogSlotBytes, ring_bytes / 8 / kRingPage * kRingPage)) {}

  [[nodiscard]] std::size_t slot_size() const { return slot_size_; }
  [[nodiscard]] std::size_t offset(std::uint64_t position) const {
    return kRingPage + (position % capacity_);
  }

  static std::uint64_t end_of(const SlotSummary& slot) {
    return round_up(slot.position + bytes_used(slot), 256);
  }

  /// The position of the slot that follows one with this end.
  [[nodiscard]] std::uint64_t start_after(std::uint64_t end) const {
    const std::size_t at = end % capacity_;
    const std::size_t next = wrap_after_slots_ == 0 ? at : round_up(at, slot_size_);
    const std::size_t in_use =
        wrap_after_slots_ == 0 ? capacity_ : std::min(capacity_, wrap_after_slots_ * slot_size_);
    return next + slot_size_ > in_use ? round_up(end, capacity_) : end - at + next;
  }

  /// The least `reclaimed` that leaves room for this many full slots after `end`.
  [[nodiscard]] std::uint64_t needed_for(int slots, std::uint64_t end) const {
    for (; slots > 0; --slots) end = start_after(end) + slot_size_;
    return end - std::min<std::uint64_t>(end, capacity_);
  }

 private:
  std::size_t capacity_;
  std::size_t wrap_after_slots_;
  std::size_t slot_size_;
};

/// The control page of a log.
struct LogControl {
  RingControl ring;
  alignas(64) std::atomic<std::uint64_t> reclaimed;
  std::atomic<std::uint64_t> resume_at;  ///< The end of the last slot before the current writer's.
  std::atomic<std::uint32_t> wrap_after_slots;

  static LogControl& of(MutableBytes ring) { return *reinterpret_cast<LogControl*>(ring.data()); }
};

static_assert(sizeof(LogControl) <= kRingPage);

class CircularLog final : public SlotArea {
 public:
  explicit CircularLog(MutableBytes ring)
      : ring_(ring), layout_(ring.size()), end_(LogControl::of(ring).resume_at) {}

  [[nodiscard]] std::size_t slot_size() const override { return layout_.slot_size(); }

  [[nodiscard]] std::optional<Space> next_space(std::uint64_t /*generation*/) const override {
    const LogControl& control = LogControl::of(ring_);
    const LogLayout layout(ring_.size(), control.wrap_after_slots);
    if (layout.needed_for(1, end_) > control.reclaimed) return std::nullopt;
    const std::uint64_t position = layout.start_after(end_);
    return Space{ring_.subspan(layout.offset(position), slot_size()), position};
  }

  /// Moves the records down to the payload, so that the next slot can start right after them.
  void seal(MutableBytes slot, const SlotSummary& summary) override {
    const Bytes records = slot.last(summary.records * sizeof(Record));
    std::memmove(slot.data() + summary.payload_bytes, records.data(), records.size());
    end_ = LogLayout::end_of(summary);
  }

  std::optional<MutableBytes> accept(std::uint64_t /*generation*/,
                                     const SlotSummary& summary) override {
    if (summary.position < end_) return std::nullopt;
    const auto bytes = find(summary);
    if (bytes) end_ = LogLayout::end_of(summary);
    return bytes;
  }

  void reset_writer() override { LogControl::of(ring_).resume_at = end_; }

  // For clients.

  /// The bytes of any published slot. None if the summary cannot be true.
  [[nodiscard]] std::optional<MutableBytes> find(const SlotSummary& slot) const {
    if (!fits(slot) || layout_.start_after(slot.position) != slot.position) return std::nullopt;
    return ring_.subspan(layout_.offset(slot.position), bytes_used(slot));
  }

  /// Whether everything that this thread has read from a slot so far was intact.
  [[nodiscard]] bool still_holds(const SlotSummary& slot) const {
    std::atomic_thread_fence(std::memory_order_acquire);
    return LogControl::of(ring_).reclaimed <= slot.position;
  }

 private:
  MutableBytes ring_;
  LogLayout layout_;
  std::uint64_t end_;  ///< Of the last slot that was sealed or accepted.
};

}  // namespace stoker
