#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <vector>

#include "shm/ring_set.hpp"
#include "workers/pool/decode_policy.hpp"
#include "workers/pool/feed.hpp"
#include "workers/pool/forecast_queue.hpp"

namespace stoker {

/// Cuts tasks into slices and decides which worker does each. No threads, clocks or system calls.
///
/// Every row added is in exactly one place until it is reported done, cancelled or given up on:
/// a queue, the slices that a worker holds, or the retry kept for a worker's replacement.
class Placer {
 public:
  /// A sample is given up on once this many workers in a row have died on it as their first.
  static constexpr int kStrikes = 3;

  struct Placement {
    int worker;
    const Task* task;  ///< Valid until the next call.
  };

  Placer(int workers, DecodePolicy::Limits limits) : workers_(to_size(workers)), policy_(limits) {}

  void add(Task task);
  void forecast(std::vector<std::int64_t> samples) { forecasts_.add(std::move(samples)); }
  void set_slack(double seconds) { policy_.set_slack(seconds); }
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

  /// Whether storage, rather than one sample, makes the workers hang. That is assumed if no row has
  /// come while they hung on several samples and gave one of those up. With storage that never
  /// answers, this is so after at most four hangs of any one worker.
  [[nodiscard]] bool is_stalled() const { return stall_.lost_a_row && stall_.several_samples; }

  [[nodiscard]] bool has_queue() const { return !queue_.empty(); }
  [[nodiscard]] bool busy(int worker) const { return !workers_[to_size(worker)].held.empty(); }

 private:
  struct Work {
    Task task;
    std::size_t done = 0;  ///< Rows that the worker has reported; in the queue, rows sliced off.
    int strikes = 0;       ///< For a retry, the fresh workers that have died on it.
  };

  struct Worker {
    bool open = false;
    bool fresh = true;  ///< It has reported nothing.
    std::deque<Work> held;
    std::deque<Work> queue;  ///< The tasks that no other can do.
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

  [[nodiscard]] std::size_t workers_for(const Task& task) const;
  Task next_slice(const Work& work);
  Placement give_from(std::deque<Work>& queue, Worker& worker);
  Placement give(Worker& worker, Work work);

  std::vector<Worker> workers_;
  DecodePolicy policy_;
  std::deque<Work> queue_;
  ForecastQueue forecasts_;
  std::uint64_t first_batch_id_ = 0;
  std::uint32_t last_id_ = 0;
  Stall stall_;
};

}  // namespace stoker
