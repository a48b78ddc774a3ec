#pragma once

#include <cstdint>
#include <functional>

#include "shm/slot_area.hpp"

namespace stoker {

/// The points at which a worker can be watched. Tests crash and stop workers at each.
enum class Stage : std::uint8_t {
  task_received,
  sample_begun,
  record_added,
  sample_written,
  summary_written,
  generation_set,
  published,
};

/// Called with the sample last begun.
using Probe = std::function<void(Stage, std::int64_t sample)>;

/// Thrown out of a wait for room, when the ring's owner closes it.
struct RingClosed : std::exception {};

/// A worker's end of its ring. It goes on from wherever the writer before it stopped.
class RingWriter {
 public:
  RingWriter(MutableBytes ring, const RingCursor& cursor, int doorbell, Probe probe = {});

  void begin_task(const Task& task);

  /// Records that the writer is prefetching this row of the task, so that a hang is blamed on it.
  void announce(std::size_t row);

  void begin_sample(std::int64_t sample);
  void end_sample();

  /// Between samples: publishes the slot before it is full, if that keeps it in the CPU's cache.
  void stay_in_cache();

  /// Publishes the rest, and says that nothing more will come for this task.
  void end_task(const Task& task);

  [[nodiscard]] bool wanted(const Task& task) const;
  [[nodiscard]] double timeout() const { return cursor_.timeout; }

  /// Advances the heartbeat, to show that the writer is not hung.
  void beat();

  /// Throws RingClosed if the reader has gone.
  void throw_if_closed() const;

  /// The room that a record with a payload of this size takes.
  static std::size_t footprint(std::size_t bytes) {
    return round_up(bytes, kPayloadAlignment) + sizeof(Record);
  }
  [[nodiscard]] bool could_fit(std::size_t footprints) const { return footprints <= slot_size_; }

  /// Whether `make_room` has nothing to do, and so will not wait.
  [[nodiscard]] bool has_room(std::size_t footprints, std::size_t records) const;

  /// Makes sure that the next records land in one slot, waiting for one if need be. They must be
  /// such that they `could_fit`.
  void make_room(std::size_t footprints, std::size_t records);

  /// Adds a record, in room that was made. Returns where its payload goes.
  MutableBytes add(Record record, std::size_t bytes);

  /// Discards the records added since `make_room`.
  void take_back();

  /// Adds a value of any size, as records with `begin` and `total`, over as many slots as it takes.
  void stream(Record record, Bytes value);

  /// What will be reported with the next slot.
  Effort& effort() { return summary_.effort; }

 private:
  [[nodiscard]] SlotArea::Space wait_for_space() const;
  void acquire();
  void publish();
  [[nodiscard]] std::size_t room() const;
  void reach(Stage stage) const;

  RingControl& control_;
  std::unique_ptr<SlotArea> area_;
  std::size_t slot_size_;
  const RingCursor& cursor_;
  int doorbell_;
  Probe probe_;
  std::uint64_t generation_;  ///< Of the slot being written, or next to be.
  bool acquired_ = false;
  MutableBytes slot_;  ///< Once it is acquired.
  SlotSummary summary_;
  SlotSummary before_room_;  ///< `summary_` as it was after the last `make_room`.
  std::int64_t sample_ = -1;
  double cpu_seconds_;
};

}  // namespace stoker
