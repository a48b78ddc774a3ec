#pragma once

#include <map>
#include <optional>
#include <unordered_map>

#include "daemon/sharing/counters.hpp"
#include "daemon/sharing/members.hpp"
#include "shm/protocol/protocol.hpp"
#include "workers/pool/feed.hpp"

namespace stoker::daemon {

/// Turns what the clients of one pipeline ask for into jobs, each row once, and lends them the
/// slots that come of those. It has no threads, clocks or system calls.
///
/// A row is a pure function of its sample, place, attempt and cut. So a row that is asked for is
/// lent from a slot that still holds it, or claimed in a job that will bring it, or else put in a
/// new job. Failing to find a row only costs the work of loading it again.
class Exchange {
 public:
  class Outlet {
   public:
    virtual ~Outlet() = default;
    virtual void lend(ClientId client, protocol::Loan loan) = 0;
    virtual void lose(ClientId client, protocol::Lost lost) = 0;
    virtual void reclaim(int ring, std::uint64_t position) = 0;
    virtual void set_wrap_after_slots(std::uint32_t slots) = 0;
  };

  Exchange(Outlet& outlet, int rings, std::size_t ring_bytes, std::int64_t samples);

  /// In seconds, for the calls that follow.
  void set_time(double now) { now_ = now; }

  void join(ClientId client);
  void leave(ClientId client);

  // From a client that has joined. These throw protocol::Violation.
  void take(ClientId client, protocol::Ask ask);
  void take(ClientId client, const protocol::Cancel& cancel);
  void take(ClientId client, const protocol::Return& given);
  void take(ClientId client, const protocol::Slack& slack);

  // From the pool. These throw WorkerError.
  void take(const Slot& slot);
  void take(const LostRow& lost);

  /// For when the pool has nothing queued.
  std::optional<Task> next_task();
  [[nodiscard]] double slack() const { return members_.slack(now_); }

  /// Reclaims what the writers need. Returns whether to try again after `kGraceSeconds`.
  bool make_room();

  [[nodiscard]] const Member& member(ClientId client) const { return members_.all.at(client); }
  [[nodiscard]] const Counters& counters() const { return counters_; }

 private:
  struct Found {
    Job* job = nullptr;
    std::uint32_t row = 0;
  };

  std::uint64_t& hint_for(const TaskRow& row, Handoff handoff);
  Found find(const TaskRow& row, Handoff handoff, Job* likely);
  void want(ClientId client, const Task& task);
  void serve(Job& job, Claim claim);
  void lend(KeptSlot& slot, const Claim& claim);
  KeptSlot& keep(const std::shared_ptr<Job>& job, const Slot& slot);
  void finish_rows(Job& job, std::uint32_t begin, std::uint32_t end);
  void end_loan(Member& member, const OpenLoan& loan);
  void choose_lap();
  void forget_if_unused(const Job& job);
  std::shared_ptr<Job> started_job(std::uint64_t id) const;

  Outlet& outlet_;
  std::int64_t samples_;
  double now_ = 0;
  Members members_;

  /// Where a row was last put, as a job's id * `kMostAskRows` + its place there. Rows may collide.
  std::vector<std::uint64_t> hints_;
  std::vector<RetainedSlots> retained_;
  std::unordered_map<std::uint64_t, std::shared_ptr<Job>> jobs_;  ///< Unfinished, or on a shelf.
  std::map<std::uint64_t, Job*> unfinished_;
  std::uint64_t next_job_ = 1;
  std::uint64_t first_fresh_job_ = 1;
  std::uint64_t next_loan_ = 1;
  Counters counters_;

  // How fast the rings fill.
  std::size_t all_ring_bytes_;
  std::size_t written_ = 0;
  double written_since_ = 0;
  bool fills_fast_ = false;
  std::uint32_t wrap_after_slots_ = 0;
};

}  // namespace stoker::daemon
