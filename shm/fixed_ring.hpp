#pragma once

// The ring of a loader's own worker:
//
//   control page | slot | slot | slot | slot
//
// Invariant: each slot belongs to one header, and is reused only when that is. So a reader that
// finds the header's generation unchanged after copying a slot has copied it intact.

#include "shm/slot_area.hpp"

namespace stoker {

constexpr std::size_t slot_bytes(std::size_t ring_bytes) {
  return (ring_bytes - kRingPage) / kSlots / kRingPage * kRingPage;
}

class FixedRing final : public SlotArea {
 public:
  explicit FixedRing(MutableBytes ring) : ring_(ring), slot_size_(slot_bytes(ring.size())) {}

  [[nodiscard]] std::size_t slot_size() const override { return slot_size_; }

  [[nodiscard]] std::optional<Space> next_space(std::uint64_t generation) const override {
    return Space{slot(generation)};
  }

  /// Copies into the ring are nearly twice as fast while the part in use fits the CPU's cache.
  [[nodiscard]] bool should_publish(std::size_t payload_bytes) const override {
    constexpr std::size_t kCachedBytes = std::size_t{4} << 20;
    return payload_bytes >= kCachedBytes / kSlots;
  }

  std::optional<MutableBytes> accept(std::uint64_t generation,
                                     const SlotSummary& summary) override {
    return fits(summary) ? std::optional(slot(generation)) : std::nullopt;
  }

 private:
  [[nodiscard]] MutableBytes slot(std::uint64_t generation) const {
    return ring_.subspan(kRingPage + ((generation - 1) % kSlots * slot_size_), slot_size_);
  }

  MutableBytes ring_;
  std::size_t slot_size_;
};

}  // namespace stoker
