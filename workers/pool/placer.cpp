#include "workers/pool/placer.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace stoker {
namespace {

// In seconds. A slice should be long enough to pay for its messages, yet not so long that a batch
// waits for one worker.
constexpr double kShortestSlice = 0.0005;
constexpr double kLongestSlice = 0.016;
constexpr std::size_t kFirstSliceRows = 8;

Task slice_of(const Task& task, std::size_t begin, std::size_t count) {
  const auto rows = std::span(task.rows).subspan(begin, count);
  return {task.batch_id, task.handoff, {rows.begin(), rows.end()}, 0, task.worker};
}

/// The rows of a slice wait for a server together, so a shorter slice would wait just as long.
double seconds_of_work(const Effort& effort) {
  const double waiting = static_cast<double>(effort.traffic.network_wait_nanoseconds) * 1e-9;
  return std::max(effort.busy_seconds() - waiting, effort.busy_seconds() / 64);
}

}  // namespace

void Placer::add(Task task) {
  if (task.rows.empty() || task.batch_id < first_batch_id_) return;
  std::deque<Work>& queue = task.worker < 0 ? queue_ : workers_.at(to_size(task.worker)).queue;
  const auto place = std::ranges::lower_bound(queue, task.batch_id, {},
                                              [](const Work& work) { return work.task.batch_id; });
  queue.insert(place, Work{std::move(task)});
}

void Placer::cancel_before(std::uint64_t batch_id) {
  first_batch_id_ = batch_id;
  forecasts_.restart(batch_id);
  const auto is_cancelled = [&](const Work& work) { return work.task.batch_id < batch_id; };
  std::erase_if(queue_, is_cancelled);
  for (Worker& worker : workers_) {
    std::erase_if(worker.queue, is_cancelled);
    if (worker.retry && worker.retry->task.batch_id < batch_id) worker.retry.reset();
  }
}

void Placer::open(int worker) {
  workers_[to_size(worker)].open = true;
  workers_[to_size(worker)].fresh = true;
}

std::size_t Placer::workers_for(const Task& task) const {
  if (task.worker >= 0) return 1;
  return std::min(workers_.size(), policy_.most_workers(task.handoff));
}

Task Placer::next_slice(const Work& work) {
  const auto [handoff, per_row, most_seconds] = policy_.choose(work.task.handoff);
  const std::size_t workers = workers_for(work.task);
  const std::size_t share = (work.task.rows.size() + workers - 1) / workers;
  std::size_t rows = most_seconds ? 1 : std::min(share, kFirstSliceRows);
  if (per_row) {
    const double longest = std::min(most_seconds.value_or(kLongestSlice), kLongestSlice);
    const double wanted = std::max(static_cast<double>(share), kShortestSlice / *per_row);
    rows = std::clamp<std::size_t>(static_cast<std::size_t>(std::min(wanted, longest / *per_row)),
                                   1, kMaxTaskRows);
  }
  Task slice = slice_of(work.task, work.done, std::min(rows, work.task.rows.size() - work.done));
  slice.handoff = handoff;
  return slice;
}

std::optional<Placer::Placement> Placer::next() {
  Worker* idlest = nullptr;
  std::size_t wanted = queue_.empty() ? 0 : workers_for(queue_.front().task);
  for (Worker& worker : workers_) {
    if (!worker.open) continue;
    if (auto retry = std::exchange(worker.retry, std::nullopt)) {
      return give(worker, std::move(*retry));
    }
    if (!worker.queue.empty() && worker.held.size() < DecodePolicy::kSlicesPerWorker) {
      return give_from(worker.queue, worker);
    }
    if (wanted == 0) continue;
    --wanted;
    const std::size_t fewest =
        idlest == nullptr ? DecodePolicy::kSlicesPerWorker : idlest->held.size();
    if (worker.held.size() < fewest) idlest = &worker;
  }
  if (idlest == nullptr) return std::nullopt;
  return give_from(queue_, *idlest);
}

Placer::Placement Placer::give_from(std::deque<Work>& queue, Worker& worker) {
  Work& first = queue.front();
  Work slice{next_slice(first)};
  forecasts_.attach_to(slice.task, workers_.size());
  first.done += slice.task.rows.size();
  if (first.done == first.task.rows.size()) queue.pop_front();
  return give(worker, std::move(slice));
}

Placer::Placement Placer::give(Worker& worker, Work work) {
  if (++last_id_ == 0) ++last_id_;  // In a ring, 0 means no task.
  work.task.id = last_id_;
  worker.held.push_back(std::move(work));
  return {static_cast<int>(&worker - workers_.data()), &worker.held.back().task};
}

bool Placer::progress(int worker, const SlotSummary& slot) {
  Worker& self = workers_[to_size(worker)];
  if (self.held.empty()) return false;
  Work& work = self.held.front();
  if (slot.task != work.task.id || slot.rows_done < work.done ||
      slot.rows_done > work.task.rows.size()) {
    return false;
  }
  if (work.task.batch_id >= first_batch_id_ && std::isfinite(slot.effort.busy_seconds())) {
    policy_.on_progress(work.task.handoff, seconds_of_work(slot.effort),
                        slot.rows_done - work.done);
  }
  if (slot.rows_done > 0) self.fresh = false;
  // A cancelled task is reported as done without being read.
  if (slot.records > 0) stall_ = {};
  work.done = slot.rows_done;
  if (work.done == work.task.rows.size()) self.held.pop_front();
  return true;
}

std::optional<LostRow> Placer::close(int worker, std::optional<WorkingOn> working_on, bool hung) {
  Worker& self = workers_[to_size(worker)];
  self.open = false;
  std::optional<LostRow> lost;
  for (const Work& work : std::exchange(self.held, {})) {
    const std::size_t size = work.task.rows.size();
    const bool on_it = working_on && working_on->task == work.task.id &&
                       working_on->offset >= work.done && working_on->offset < size;
    if (on_it && hung) stall_.add(work.task.rows[working_on->offset].index);
    if (work.task.batch_id < first_batch_id_) continue;
    if (!on_it && work.strikes > 0) {  // It died before its retry: that proves nothing.
      self.retry = work;
      continue;
    }
    const std::size_t suspect = on_it ? working_on->offset : size;
    add(slice_of(work.task, work.done, suspect - work.done));
    if (!on_it) continue;
    add(slice_of(work.task, suspect + 1, size - suspect - 1));
    // A death is a strike against a sample only if it was the worker's first, since an earlier one
    // may be to blame. With a single worker every hang counts, so that `is_stalled` needs no more
    // than four timeouts: three on this sample and one on another.
    const bool counts = (self.fresh && suspect == 0) || (hung && workers_.size() == 1);
    const int strikes = counts ? work.strikes + 1 : 0;
    if (strikes == kStrikes) {
      lost = LostRow{work.task.batch_id, work.task.rows[suspect], {}};
      stall_.lost_a_row |= hung;
    } else {
      if (self.retry) add(std::move(self.retry->task));
      self.retry = Work{slice_of(work.task, suspect, 1), 0, strikes};
    }
  }
  return lost;
}

}  // namespace stoker
