#include "workers/pool/restarts.hpp"

#include <algorithm>

namespace stoker {
namespace {

// Three crashes or hangs in a row end a loader. Kills from outside take seven times as many, since
// a few can land on starting workers by chance.
constexpr int kCrashCost = 7;
constexpr int kKillCost = 1;
constexpr int kMostPenalty = 3 * kCrashCost;

}  // namespace

Restarts::Restarts(int workers, double timeout, double least_start)
    : workers_(to_size(workers)),
      timeout_(timeout),
      start_timeout_(std::max(timeout, least_start)),
      period_(std::clamp(timeout / 8, 0.002, 0.25)) {}

bool Restarts::hung(int worker, bool ready, bool should_progress, std::uint64_t heartbeat,
                    double elapsed) {
  Worker& self = workers_[to_size(worker)];
  if (!should_progress) {
    self.silence = -1;
  } else if (self.silence < 0 || heartbeat != self.heartbeat) {
    self.silence = 0;
  } else {
    self.silence += elapsed > 2 * period_ ? period_ : elapsed;
  }
  self.heartbeat = heartbeat;
  return self.silence >= (ready ? timeout_ : start_timeout_);
}

void Restarts::started(int worker) {
  any_started_ = true;
  workers_[to_size(worker)].silence = -1;
}

void Restarts::delivered(int worker) { workers_[to_size(worker)].penalty = 0; }

bool Restarts::replace(int worker, const Death& death) {
  Worker& self = workers_[to_size(worker)];
  self.silence = -1;
  const bool from_outside = death.killed && !death.hung;
  // An unexplained death may be a crash, which would be repeated for as long as there is no work.
  const bool killed_while_idle =
      from_outside && !death.unexplained && death.ready && !death.had_work;
  if (!death.in_sample && !killed_while_idle) {
    // A listing that is killed has most likely run out of memory, and the next would do the same.
    const bool by_chance = from_outside && any_started_ && !death.listing;
    self.penalty += by_chance ? kKillCost : kCrashCost;
  }
  if (self.penalty >= kMostPenalty) return false;
  ++count_;
  return true;
}

}  // namespace stoker
