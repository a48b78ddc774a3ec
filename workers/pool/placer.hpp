#pragma once

#include <algorithm>
#include <cstdint>
#include <deque>
#include <limits>
#include <optional>
#include <vector>

#include "shm/ring_set.hpp"
#include "workers/pool/feed.hpp"

namespace stoker {

/// Cuts tasks into slices and decides which worker does each. No threads, clocks or system calls.
///
/// Every row added is in exactly one place until it is reported done, cancelled or given up on:
/// the queue, a worker's hands, or the retry kept for a worker's replacement.
class Placer {
 public:
  /// A sample is given up on once this many fresh workers in a row have died on it.
  static constexpr int kStrikes = 3;

  struct Placement {
    int worker;
    const Task* task;  ///< Valid until the next call.
  };

  /// How many workers, the first open ones, take part in a task that has `Handoff::scan`.
  struct Crew {
    /// While the loop is short of batches. At least one.
    int urgent = std::numeric_limits<int>::max();

    /// While there is slack. If none, one worker takes part, and decodes nothing that the GPU can.
    int spare = std::numeric_limits<int>::max();
  };

  Placer(int workers, Crew crew) : workers_(to_size(workers)), crew_(crew) {}

  void add(Task task);
  void set_slack(double seconds) { slack_ = seconds; }
  void cancel_before(std::uint64_t batch_id);

  /// A new worker can take tasks.
  void open(int worker);

  /// Places one slice, if there is work and a worker with room for it.
  std::optional<Placement> next();

  /// A worker published a slot. Returns false if that is not about the task that it was to do next.
  bool progress(int worker, const SlotSummary& slot);

  /// A worker died, maybe in the middle of a sample. Its other rows are queued again, and that one
  /// is the first thing that its replacement does. Returns the row if it has no strike left.
  std::optional<LostRow> close(int worker, std::optional<WorkingOn> working_on, bool hung = false);

  /// Whether the hangs are the fault of storage rather than of one sample: since a row last came
  /// from any worker, they have hung on more than one sample, and on one until it was given up on.
  /// With storage that never answers, this is so after at most four hangs of any one worker.
  [[nodiscard]] bool is_stalled() const { return stall_.lost_a_row && stall_.several_samples; }

  [[nodiscard]] bool has_queue() const { return !queue_.empty(); }
  [[nodiscard]] bool busy(int worker) const { return !workers_[to_size(worker)].held.empty(); }

 private:
  struct Work {
    Task task;
    std::size_t done = 0;  ///< Its first rows that are reported, or in the queue, sliced off.
    int strikes = 0;
  };

  struct Worker {
    bool open = false;
    bool fresh = true;  ///< It has reported nothing.
    std::deque<Work> held;
    std::optional<Work> retry;
  };

  /// The hangs since a row last came.
  struct Stall {
    std::optional<std::int64_t> first_sample;
    bool several_samples = false;
    bool lost_a_row = false;

    void add(std::int64_t sample) {
      several_samples |= sample != first_sample.value_or(sample);
      first_sample = first_sample.value_or(sample);
    }
  };

  /// Of recent rows, with the older ones fading.
  struct Cost {
    double seconds = 0;
    double rows = 0;

    [[nodiscard]] double each() const { return std::max(seconds / rows, 1e-9); }

    void fade() {
      seconds *= 0.97;
      rows *= 0.97;
      if (rows < 0.05) *this = {};
    }
  };

  Cost& cost_of(Handoff handoff) { return handoff == Handoff::scan ? packing_ : decoding_; }
  [[nodiscard]] std::size_t workers_for(const Task& task) const;
  Task next_slice(const Work& work);
  Placement give(Worker& worker, Work work);

  std::vector<Worker> workers_;
  Crew crew_;
  std::deque<Work> queue_;
  std::uint64_t first_batch_id_ = 0;
  std::uint32_t last_id_ = 0;
  double slack_ = 0;
  Cost decoding_;
  Cost packing_;
  Stall stall_;
};

}  // namespace stoker
