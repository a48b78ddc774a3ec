#pragma once

// A ring is a shared memory segment through which one worker (the writer) passes slots to the
// process that started it (the reader). It is a control page followed by the slots' bytes, which
// are arranged as in fixed_ring.hpp or circular_log.hpp. This file has what those two share.
//
// The nth slot published, counting from 1, has generation n and uses header (n - 1) % kSlots.
// While it is written, its payload grows up from its start and its records grow down from its end.
//
// Invariants, which hold even if the writer dies between any two stores:
// - A single store, to `published`, commits a slot. The next writer overwrites uncommitted work.
// - The writer starts generation n only after n - kSlots is released, and first clears the
//   generation in the header that the two share.
// - No lock is shared. The eventfd and the futex only wake the other side, which then reads the
//   atomics. All accesses to those are sequentially consistent, except the heartbeat's increment.
// - The reader's progress is in a separate segment of cursors, which writers map read-only.

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <iterator>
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

struct SlotHeader {
  std::atomic<std::uint64_t> generation;
  SlotSummary summary;
};

/// The start of the control page.
struct RingControl {
  std::atomic<std::uint64_t> published;  ///< The generation of the newest committed slot.
  std::atomic<std::uint64_t> heartbeat;  ///< Changes whenever the writer makes progress.

  /// The sample being worked on, as task id * 2^32 + its place in the task; else 0.
  std::atomic<std::uint64_t> working_on;

  std::array<SlotHeader, kSlots> slots;

  static RingControl& of(MutableBytes ring) { return *reinterpret_cast<RingControl*>(ring.data()); }
  SlotHeader& header(std::uint64_t generation) { return slots[(generation - 1) % kSlots]; }
};

static_assert(std::atomic<std::uint64_t>::is_always_lock_free && sizeof(RingControl) <= kRingPage);

enum class RingKind : std::uint8_t { fixed_ring, circular_log };

/// What the reader tells the writer. The cursors segment has one of these for each ring.
struct alignas(64) RingCursor {
  std::atomic<std::uint64_t> released;        ///< The newest generation that was given back.
  std::atomic<std::uint64_t> first_batch_id;  ///< Tasks of earlier batches are cancelled.
  std::atomic<std::uint32_t> wakeups;  ///< A futex, changed after anything that may end a wait.
  std::atomic<std::uint32_t> closed;

  // Set before the first writer starts.
  RingKind kind;
  double timeout;  ///< For how many seconds the writer retries a read that fails.
};

inline std::size_t bytes_used(const SlotSummary& slot) {
  return slot.payload_bytes + (slot.records * sizeof(Record));
}

inline std::uint8_t* record_in(MutableBytes slot, std::size_t number) {
  return slot.last((number + 1) * sizeof(Record)).data();
}

inline std::vector<Record> copy_records(MutableBytes slot, std::size_t first, std::size_t count) {
  const auto* const end = reinterpret_cast<const Record*>(slot.data() + slot.size()) - first;
  return {std::reverse_iterator(end), std::reverse_iterator(end - count)};
}

}  // namespace stoker
