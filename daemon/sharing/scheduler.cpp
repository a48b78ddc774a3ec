#include "daemon/sharing/scheduler.hpp"

#include <algorithm>
#include <cmath>

namespace stoker::daemon {
namespace {

constexpr double kSharesToCatchUp = 3;

/// A client that is further behind than this, in seconds of the whole pool, is not helped.
constexpr double kFarthestSeconds = 5;

}  // namespace

bool Scheduler::is_stalled(const ClientState& state, double now) {
  return !state.loans.empty() && now - state.loans.begin()->second.made >= kGraceSeconds;
}

bool Scheduler::any_waits(double now) const {
  return std::ranges::any_of(clients, [&](const auto& entry) {
    return entry.second.claims > 0 && !is_stalled(entry.second, now);
  });
}

double Scheduler::slack(double now) const {
  std::optional<double> least;
  for (const auto& [id, state] : clients) {
    if (state.claims == 0 || is_stalled(state, now)) continue;
    if (state.handoff != Handoff::packed) return 0;
    least = std::min(least.value_or(state.slack), state.slack);
  }
  return least.value_or(0);
}

void Scheduler::note_batch(ClientState& state, const Task& task) {
  if (task.batch_id <= state.latest_batch_id && state.latest_batch_id > 0) return;
  state.latest_batch_id = task.batch_id;
  state.place = task.rows.front().place;
  state.handoff = task.handoff;
  epoch_rows_ = std::max(epoch_rows_, static_cast<double>(task.rows.back().place.position) + 1);
}

void Scheduler::note_cost(Handoff handoff, double seconds, std::size_t rows) {
  if (!(seconds > 0) || !std::isfinite(seconds) || rows == 0) return;
  double& cost = costs_[static_cast<std::size_t>(handoff)];
  cost += ((seconds / static_cast<double>(rows)) - cost) / 8;
}

ClientState* Scheduler::next(double now) {
  ClientState* first = nullptr;
  for (auto& [id, state] : clients) {
    if (state.queue.empty() || is_stalled(state, now)) continue;
    state.worker_seconds = std::max(state.worker_seconds, least_charge_);
    if (first == nullptr || state.worker_seconds < first->worker_seconds) first = &state;
  }
  return first;
}

void Scheduler::charge(ClientState& state, const Task& task, double now) {
  least_charge_ = state.worker_seconds;
  state.worker_seconds += static_cast<double>(task.rows.size()) * cost_of(task.handoff) /
                          (can_catch_up(state, now) ? kSharesToCatchUp : 1);
}

bool Scheduler::can_catch_up(const ClientState& state, double now) const {
  const auto rows_to = [&](Place place) {
    return (static_cast<double>(place.epoch) * epoch_rows_) + static_cast<double>(place.position);
  };
  return std::ranges::any_of(clients, [&](const auto& entry) {
    const ClientState& other = entry.second;
    const double gap = rows_to(other.place) - rows_to(state.place);
    return other.handoff == state.handoff && !is_stalled(other, now) && gap > 0 &&
           gap * cost_of(state.handoff) <= kFarthestSeconds * workers_;
  });
}

}  // namespace stoker::daemon
