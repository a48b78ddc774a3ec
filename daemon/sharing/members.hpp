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
  KeptSlot* slot = nullptr;  ///< Valid while its shelf holds `position`.
  int ring = 0;
  std::uint64_t position = 0;
  double made = 0;
};

/// A client of one pipeline.
struct Member {
  std::uint64_t first_batch_id = 0;
  double slack = 0;

  /// Its batch id and the job's id, for each job that it claims and that has not started.
  std::set<std::pair<std::uint64_t, std::uint64_t>> queue;
  std::map<std::uint64_t, OpenLoan> loans;  ///< By id, so the oldest first.
  std::size_t claims = 0;
  std::size_t open_rows = 0;  ///< Claimed or on loan.

  // Of the latest batch that it has asked for.
  std::uint64_t latest_batch_id = 0;
  Place place;
  Handoff handoff = Handoff::finished;

  double worker_seconds = 0;  ///< What its jobs have been charged, to take turns by.
  std::int64_t samples_served = 0;
  std::int64_t samples_shared = 0;
};

/// The clients of one pipeline, and whose job is next. It has no clock.
///
/// They get equal shares of the workers' time. One that is a little behind another gets three
/// shares, so that it catches up and the two need only one. A stalled one gets none.
class Members {
 public:
  explicit Members(int workers) : workers_(workers) {}

  std::map<ClientId, Member> all;

  [[nodiscard]] static bool is_stalled(const Member& member, double now);

  /// Whether a member that is not stalled waits for rows.
  [[nodiscard]] bool any_waits(double now) const;

  /// The least of those who wait. None if one waits for work that only the workers can do.
  [[nodiscard]] double slack(double now) const;

  void note_batch(Member& member, const Task& task);
  void note_cost(Handoff handoff, double seconds, std::size_t rows);

  /// Null if nobody has a job to start.
  Member* next(double now);
  void charge(Member& member, const Task& task, double now);

 private:
  [[nodiscard]] bool can_catch_up(const Member& member, double now) const;
  [[nodiscard]] double cost_of(Handoff handoff) const {
    return costs_[static_cast<std::size_t>(handoff)];
  }

  int workers_;
  std::array<double, 3> costs_{1e-3, 1e-3, 1e-3};  ///< The seconds for a row, by cut.
  double epoch_rows_ = 1;                          ///< As far as has been seen.
  double least_charge_ = 0;                        ///< Time spent idle earns no credit.
};

}  // namespace stoker::daemon
