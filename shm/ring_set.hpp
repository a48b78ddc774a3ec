#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "shm/ring_layout.hpp"
#include "shm/segment.hpp"

namespace stoker {

/// The sample that a writer is in the middle of.
struct WorkingOn {
  std::uint32_t task = 0;
  std::uint32_t offset = 0;
};

/// The rings of one pool, as their owner reads them. It trusts nothing that a writer stored.
class RingSet {
 public:
  RingSet(int count, std::size_t ring_bytes, bool are_logs = false);

  [[nodiscard]] int size() const { return static_cast<int>(rings_.size()); }
  [[nodiscard]] const Segment& segment(int ring) const { return at(ring).segment; }
  [[nodiscard]] std::vector<MutableBytes> memory() const;
  [[nodiscard]] const Segment& cursors() const { return cursors_; }
  [[nodiscard]] RingCursor& cursor(int ring) const;

  /// An eventfd that is readable after any ring has published. Silence it, then read them all.
  [[nodiscard]] int doorbell() const { return doorbell_.get(); }
  void silence() const;

  /// The next published slot, if any. Throws WorkerError if the ring is corrupt.
  std::optional<Slot> read(int ring);

  /// Gives back a ring's oldest slot. Returns whether it was unchanged since it was read.
  bool release(const Slot& slot);

  /// Lets the writer of a log overwrite what lies before this position.
  void reclaim(int ring, std::uint64_t position) const;

  /// Gives every log a short lap of so many slots, or with 0, its whole length.
  void set_wrap_after_slots(std::uint32_t slots) const;

  /// Before any writer starts.
  void set_timeout(double seconds) const;

  void cancel_before(std::uint64_t batch_id) const;

  /// Ends every writer's wait for room, now and from now on.
  void close() const;

  // How a ring's writer is doing.
  [[nodiscard]] bool full(int ring) const;
  [[nodiscard]] std::uint64_t heartbeat(int ring) const;
  [[nodiscard]] std::optional<WorkingOn> working_on(int ring) const;

  /// Readies a ring for a new writer. The old one is dead, and its slots have been read.
  void reset_writer(int ring);

 private:
  struct Ring {
    Segment segment;
    std::uint64_t read = 0;
    std::uint64_t log_end = 0;
  };

  [[nodiscard]] const Ring& at(int ring) const { return rings_[to_size(ring)]; }
  [[nodiscard]] RingView view(int ring) const {
    return RingView(at(ring).segment.bytes(), cursor(ring).is_log);
  }

  Segment cursors_;
  Descriptor doorbell_;
  std::vector<Ring> rings_;
};

}  // namespace stoker
