#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "shm/segment.hpp"
#include "shm/slot_area.hpp"

namespace stoker {

/// The sample that a writer is in the middle of.
struct WorkingOn {
  std::uint32_t task = 0;
  std::uint32_t offset = 0;
};

/// The reader's end of all the rings of a pool. It validates whatever a writer has stored.
class RingSet {
 public:
  /// `timeout` is passed on to the writers, as in RingCursor.
  RingSet(int count, std::size_t ring_bytes, double timeout, RingKind kind = RingKind::fixed_ring);

  [[nodiscard]] int size() const { return static_cast<int>(rings_.size()); }
  [[nodiscard]] std::size_t slot_size() const { return at(0).area->slot_size(); }
  [[nodiscard]] const Segment& segment(int ring) const { return at(ring).segment; }
  [[nodiscard]] std::vector<MutableBytes> memory() const;
  [[nodiscard]] const Segment& cursors() const { return cursors_; }
  [[nodiscard]] RingCursor& cursor(int ring) const;

  /// An eventfd that is readable after any ring has published. Clear it, then read every ring.
  [[nodiscard]] int doorbell() const { return doorbell_.get(); }
  void clear_doorbell() const;

  /// The next published slot, if any. Throws WorkerError if the ring is corrupt.
  std::optional<Slot> read(int ring);

  /// Gives back a ring's oldest slot. Returns whether it was unchanged since it was read.
  bool release(const Slot& slot);

  /// Makes a writer that waits for room look again.
  void wake_writer(int ring) const;

  void cancel_before(std::uint64_t batch_id) const;

  /// Ends every writer's wait for room, now and from now on.
  void close() const;

  // How a ring's writer is doing.
  [[nodiscard]] bool full(int ring) const;
  [[nodiscard]] std::uint64_t heartbeat(int ring) const { return control(ring).heartbeat; }
  [[nodiscard]] std::optional<WorkingOn> working_on(int ring) const;

  /// Readies a ring for a new writer. The old one must be dead, and its slots must have been read.
  void reset_writer(int ring);

 private:
  struct Ring {
    Segment segment;
    std::unique_ptr<SlotArea> area;
    std::uint64_t read = 0;  ///< The generation of the last slot read.
  };

  [[nodiscard]] const Ring& at(int ring) const { return rings_[to_size(ring)]; }
  [[nodiscard]] RingControl& control(int ring) const {
    return RingControl::of(segment(ring).bytes());
  }

  Segment cursors_;
  Descriptor doorbell_;
  std::vector<Ring> rings_;
};

}  // namespace stoker
