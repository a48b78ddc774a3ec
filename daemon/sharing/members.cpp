#include "daemon/sharing/members.hpp"

#include <algorithm>
#include <cmath>

namespace stoker::daemon {
namespace {

constexpr double kSharesToCatchUp = 3;

/// The longest way to catch up, in seconds of all the workers.
constexpr double kFarthestSeconds = 5;

}  // namespace

bool Members::is_stalled(const Member& member, double now) {
  return !member.loans.empty() && now - member.loans.begin()->second.made >= kGraceSeconds;
}

bool Members::any_waits(double now) const {
  return std::ranges::any_of(all, [&](const auto& entry) {
    return entry.second.claims > 0 && !is_stalled(entry.second, now);
  });
}

double Members::slack(double now) const {
  std::optional<double> least;
  for (const auto& [id, member] : all) {
    if (member.claims == 0 || is_stalled(member, now)) continue;
    if (member.handoff != Handoff::scan) return 0;
    least = std::min(least.value_or(member.slack), member.slack);
  }
  return least.value_or(0);
}

void Members::note_batch(Member& member, const Task& task) {
  if (task.batch_id <= member.latest_batch_id && member.latest_batch_id > 0) return;
  member.latest_batch_id = task.batch_id;
  member.place = task.rows.front().place;
  member.handoff = task.handoff;
  epoch_rows_ = std::max(epoch_rows_, static_cast<double>(task.rows.back().place.position) + 1);
}

void Members::note_cost(Handoff handoff, double seconds, std::size_t rows) {
  if (!(seconds > 0) || !std::isfinite(seconds) || rows == 0) return;
  double& cost = costs_[static_cast<std::size_t>(handoff)];
  cost += ((seconds / static_cast<double>(rows)) - cost) / 8;
}

Member* Members::next(double now) {
  Member* first = nullptr;
  for (auto& [id, member] : all) {
    if (member.queue.empty() || is_stalled(member, now)) continue;
    member.worker_seconds = std::max(member.worker_seconds, least_charge_);
    if (first == nullptr || member.worker_seconds < first->worker_seconds) first = &member;
  }
  return first;
}

void Members::charge(Member& member, const Task& task, double now) {
  least_charge_ = member.worker_seconds;
  member.worker_seconds += static_cast<double>(task.rows.size()) * cost_of(task.handoff) /
                           (can_catch_up(member, now) ? kSharesToCatchUp : 1);
}

bool Members::can_catch_up(const Member& member, double now) const {
  const auto rows_to = [&](Place place) {
    return (static_cast<double>(place.epoch) * epoch_rows_) + static_cast<double>(place.position);
  };
  return std::ranges::any_of(all, [&](const auto& entry) {
    const Member& other = entry.second;
    const double gap = rows_to(other.place) - rows_to(member.place);
    return other.handoff == member.handoff && !is_stalled(other, now) && gap > 0 &&
           gap * cost_of(member.handoff) <= kFarthestSeconds * workers_;
  });
}

}  // namespace stoker::daemon
