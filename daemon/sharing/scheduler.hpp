#pragma once

#include <array>
#include <map>
#include <memory>
#include <optional>
#include <set>

#include "daemon/sharing/retained_slots.hpp"

namespace stoker::daemon {

/// Rows of a slot that a client has been told of, and has not given back.
struct OpenLoan {
  Claim claim;
  std::shared_ptr<const Job> job;
  RetainedSlot* slot = nullptr;  ///< Valid while its log still holds `position`.
  int ring = 0;
  std::uint64_t position = 0;
  double made = 0;
};

struct ClientState {
  std::uint64_t first_batch_id = 0;
  double slack = 0;

  /// The jobs that it has claims in and that have not started, as (its batch id, the job's id).
  std::set<std::pair<std::uint64_t, std::uint64_t>> queue;
  std::map<std::uint64_t, OpenLoan> loans;  ///< By id, so the oldest first.
  std::size_t claims = 0;
  std::size_t open_rows = 0;  ///< Claimed or on loan.

  // Of the latest batch that it has asked for.
  std::uint64_t latest_batch_id = 0;
  Place place;
  Handoff handoff = Handoff::finished;

  double worker_seconds = 0;  ///< Charged for its jobs. The client with the least goes next.
  std::int64_t samples_served = 0;
  std::int64_t samples_shared = 0;
};

/// Decides which client's job the workers do next, by fair queuing. It has no clock.
///
/// Clients get equal shares of the workers' time. One that is a little behind another gets three
/// shares, so that it catches up and the two can share their rows. A stalled client gets none.
class Scheduler {
 public:
  explicit Scheduler(int workers) : workers_(workers) {}

  std::map<ClientId, ClientState> clients;

  /// Whether it has kept a loan for longer than `kGraceSeconds`.
  [[nodiscard]] static bool is_stalled(const ClientState& state, double now);

  /// Whether a client that is not stalled waits for rows.
  [[nodiscard]] bool any_waits(double now) const;

  /// The least slack of the waiting clients. It is 0 if one of them cannot decode on its GPU.
  [[nodiscard]] double slack(double now) const;

  void note_batch(ClientState& state, const Task& task);
  void note_cost(Handoff handoff, double seconds, std::size_t rows);

  /// Null if nobody has a job to start.
  ClientState* next(double now);
  void charge(ClientState& state, const Task& task, double now);

 private:
  [[nodiscard]] bool can_catch_up(const ClientState& state, double now) const;
  [[nodiscard]] double cost_of(Handoff handoff) const {
    return costs_[static_cast<std::size_t>(handoff)];
  }

  int workers_;
  std::array<double, 4> costs_{1e-3, 1e-3, 1e-3, 1e-3};  ///< Seconds for a row, by handoff.
  double epoch_rows_ = 1;                                ///< The longest epoch seen so far.
  double least_charge_ = 0;  ///< Keeps an idle client from saving up credit.
};

}  // namespace stoker::daemon
