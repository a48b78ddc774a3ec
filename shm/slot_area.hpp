#pragma once

#include <memory>
#include <optional>

#include "shm/ring_layout.hpp"

namespace stoker {

/// Decides where in a ring each slot's bytes lie. The writer and the reader each have their own,
/// and the two agree because they see the same slots in the same order.
class SlotArea {
 public:
  struct Space {
    MutableBytes bytes;
    std::uint64_t position = 0;  ///< For the slot's summary.
  };

  static std::unique_ptr<SlotArea> make(RingKind kind, MutableBytes ring);
  virtual ~SlotArea() = default;

  /// The most bytes that a slot holds.
  [[nodiscard]] virtual std::size_t slot_size() const = 0;

  /// Where the next slot goes. None while the bytes there must not be overwritten.
  [[nodiscard]] virtual std::optional<Space> next_space(std::uint64_t generation) const = 0;

  // For the writer.

  /// Whether it is faster to publish a slot with this much payload than to go on filling it.
  [[nodiscard]] virtual bool should_publish(std::size_t /*payload_bytes*/) const { return false; }

  /// Gives a slot its final form, just before it is committed.
  virtual void seal(MutableBytes /*slot*/, const SlotSummary& /*summary*/) {}

  // For the reader.

  /// The bytes of the next published slot. None if the summary cannot be true.
  virtual std::optional<MutableBytes> accept(std::uint64_t generation,
                                             const SlotSummary& summary) = 0;

  /// Makes the next writer go on after the last slot that was accepted.
  virtual void reset_writer() {}

 protected:
  [[nodiscard]] bool fits(const SlotSummary& summary) const {
    const bool is_aligned = (summary.position | summary.payload_bytes) % kPayloadAlignment == 0;
    return is_aligned && summary.records <= kMaxRecords && bytes_used(summary) <= slot_size();
  }
};

}  // namespace stoker
