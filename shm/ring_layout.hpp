#pragma once

// A ring is one segment, written by one worker:
//
//   control page | slot | slot | slot | slot
//
// A slot's payload grows up from its start, and its records grow down from its end. The nth slot
// published (from 1) has generation n, and is slot (n - 1) % 4.
//
// Invariants, which hold wherever the writer dies:
// - One store, to `published`, commits a slot. What a dead writer left uncommitted is overwritten.
// - The writer starts generation n only once n - 4 is released, and first clears that slot's
//   generation. So a reader that finds the generation unchanged after a copy has read it whole.
// - No lock is shared. The eventfd and the futex only wake; the atomics say what is so.
//
// What readers write is in another segment, the cursors, which writers can only read.
//
// The daemon's rings are logs instead, which keep what was published for as long as there is room:
//
//   control page | slot, slot, slot, ... and round again
//
// As a slot is published, its records move down to its payload, and the next slot starts right
// after them. A position counts bytes from the first ever written. The writer overwrites nothing
// from `reclaimed` on, so a slot that is still at or past that after a copy was read whole.
//
// Writing all round a large log is slower than staying in the processor's cache. So its owner can
// set a short lap: a few slots, each always at the same place, after which the rest is skipped.

#include <algorithm>
#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <vector>

#include "shm/record.hpp"

namespace stoker {

constexpr std::size_t kSlots = 4;
constexpr std::size_t kMaxRecords = 1024;
constexpr std::size_t kPayloadAlignment = 16;
constexpr std::size_t kRingPage = 4096;

constexpr std::size_t kLeastRingBytes = std::size_t{1} << 20;
constexpr std::size_t kDefaultRingBytes = std::size_t{16} << 20;
constexpr std::size_t kMostRingBytes = std::size_t{128} << 20;

constexpr std::size_t slot_bytes(std::size_t ring_bytes) {
  return (ring_bytes - kRingPage) / kSlots / kRingPage * kRingPage;
}

constexpr std::size_t kMostLogSlotBytes = std::size_t{8} << 20;

/// The arithmetic of a ring that is a log.
class Log {
 public:
  explicit Log(std::size_t ring_bytes, std::uint32_t wrap_after_slots = 0)
      : capacity_(ring_bytes - kRingPage),
        wrap_after_slots_(wrap_after_slots),
        slot_size_(std::min(kMostLogSlotBytes, ring_bytes / 8 / kRingPage * kRingPage)) {}

  /// The most that a slot holds.
  [[nodiscard]] std::size_t slot_size() const { return slot_size_; }
  [[nodiscard]] std::size_t offset(std::uint64_t position) const {
    return kRingPage + (position % capacity_);
  }

  static std::size_t bytes_in(const SlotSummary& slot) {
    return slot.payload_bytes + (slot.records * sizeof(Record));
  }
  static std::uint64_t end_of(const SlotSummary& slot) {
    return round_up(slot.position + bytes_in(slot), 256);
  }

  /// Where the slot starts that follows one with this end. No slot wraps.
  [[nodiscard]] std::uint64_t start_after(std::uint64_t end) const {
    const std::size_t at = end % capacity_;
    const std::size_t next = wrap_after_slots_ == 0 ? at : round_up(at, slot_size_);
    const std::size_t lap =
        wrap_after_slots_ == 0 ? capacity_ : std::min(capacity_, wrap_after_slots_ * slot_size_);
    return next + slot_size_ > lap ? round_up(end, capacity_) : end - at + next;
  }

  /// How far the log must be reclaimed for so many full slots to follow `end`.
  [[nodiscard]] std::uint64_t needed_for(int slots, std::uint64_t end) const {
    for (; slots > 0; --slots) end = start_after(end) + slot_size_;
    return end - std::min<std::uint64_t>(end, capacity_);
  }

 private:
  std::size_t capacity_;
  std::size_t wrap_after_slots_;
  std::size_t slot_size_;
};

struct SlotHeader {
  std::atomic<std::uint64_t> generation;
  SlotSummary summary;
};

struct RingControl {
  std::atomic<std::uint64_t> published;

  /// Changes whenever the writer gets somewhere.
  std::atomic<std::uint64_t> heartbeat;

  /// The sample being worked on, as task id * 2^32 + its place in the task; else 0.
  std::atomic<std::uint64_t> working_on;

  std::array<SlotHeader, kSlots> slots;

  // Of a log, and stored by its owner.
  alignas(64) std::atomic<std::uint64_t> reclaimed;
  std::atomic<std::uint64_t> log_end;           ///< Where a new writer goes on.
  std::atomic<std::uint32_t> wrap_after_slots;  ///< 0 for the whole log.
};

/// The cursors segment is an array of these, one for each ring.
struct alignas(64) RingCursor {
  std::atomic<std::uint64_t> released;

  /// Tasks with a lesser batch id are no longer wanted.
  std::atomic<std::uint64_t> first_batch_id;

  /// A futex, changed after `released`, `reclaimed` or `closed`.
  std::atomic<std::uint32_t> bell;
  std::atomic<std::uint32_t> closed;

  bool is_log;

  /// The seconds for which the writer waits out a fault of storage. Set before it starts.
  double timeout;
};

static_assert(std::atomic<std::uint64_t>::is_always_lock_free && sizeof(RingControl) <= kRingPage);

/// Where a slot has its record of this number.
inline std::uint8_t* record_in(MutableBytes slot, std::size_t number) {
  return slot.last((number + 1) * sizeof(Record)).data();
}

inline std::vector<Record> copy_records(MutableBytes slot, std::size_t first, std::size_t count) {
  std::vector<Record> records(count);
  for (Record& record : records) std::memcpy(&record, record_in(slot, first++), sizeof record);
  return records;
}

/// Finds things in a mapped ring.
class RingView {
 public:
  explicit RingView(MutableBytes memory, bool is_log = false) : memory_(memory) {
    if (is_log) log_.emplace(memory.size());
  }

  [[nodiscard]] RingControl& control() const {
    return *reinterpret_cast<RingControl*>(memory_.data());
  }
  [[nodiscard]] SlotHeader& header(std::uint64_t generation) const {
    return control().slots[(generation - 1) % kSlots];
  }
  [[nodiscard]] const std::optional<Log>& log() const { return log_; }

  /// Where a log's slot that follows this end starts, once there is room for it.
  [[nodiscard]] std::optional<std::uint64_t> room_after(std::uint64_t end) const {
    const Log lap(memory_.size(), control().wrap_after_slots);
    if (lap.needed_for(1, end) > control().reclaimed) return std::nullopt;
    return lap.start_after(end);
  }

  [[nodiscard]] std::size_t slot_size() const {
    return log_ ? log_->slot_size() : slot_bytes(memory_.size());
  }

  /// A slot as it is being written. A log finds it by its position, and any other ring by its
  /// generation.
  [[nodiscard]] MutableBytes slot(std::uint64_t generation, std::uint64_t position) const {
    const std::size_t size = slot_size();
    return memory_.subspan(
        log_ ? log_->offset(position) : kRingPage + ((generation - 1) % kSlots * size), size);
  }

  /// A slot once it is published. None if no slot can be as the summary says.
  [[nodiscard]] std::optional<MutableBytes> published(std::uint64_t generation,
                                                      const SlotSummary& summary) const {
    if (summary.records > kMaxRecords || Log::bytes_in(summary) > slot_size()) return std::nullopt;
    if (!log_) return slot(generation, 0);
    if (log_->start_after(summary.position) != summary.position) return std::nullopt;
    return slot(generation, summary.position).first(Log::bytes_in(summary));
  }

 private:
  MutableBytes memory_;
  std::optional<Log> log_;
};

}  // namespace stoker
