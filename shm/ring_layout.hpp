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

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>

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
};

/// The cursors segment is an array of these, one for each ring.
struct alignas(64) RingCursor {
  std::atomic<std::uint64_t> released;

  /// Tasks with a lesser ticket are no longer wanted.
  std::atomic<std::uint64_t> first_ticket;

  /// A futex, changed after `released` or `closed`.
  std::atomic<std::uint32_t> bell;
  std::atomic<std::uint32_t> closed;
};

static_assert(std::atomic<std::uint64_t>::is_always_lock_free && sizeof(RingControl) <= kRingPage);

/// Finds things in a mapped ring.
class RingView {
 public:
  explicit RingView(MutableBytes memory) : memory_(memory) {}

  [[nodiscard]] RingControl& control() const {
    return *reinterpret_cast<RingControl*>(memory_.data());
  }
  [[nodiscard]] SlotHeader& header(std::uint64_t generation) const {
    return control().slots[(generation - 1) % kSlots];
  }
  [[nodiscard]] std::size_t slot_size() const { return slot_bytes(memory_.size()); }
  [[nodiscard]] MutableBytes slot(std::uint64_t generation) const {
    return memory_.subspan(kRingPage + ((generation - 1) % kSlots * slot_size()), slot_size());
  }
  [[nodiscard]] std::uint8_t* record(std::uint64_t generation, std::size_t number) const {
    return slot(generation).last((number + 1) * sizeof(Record)).data();
  }

 private:
  MutableBytes memory_;
};

}  // namespace stoker
