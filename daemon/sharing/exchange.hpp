#pragma once

#include <array>
#include <map>
#include <optional>
#include <string_view>
#include <unordered_map>
#include "daemon/sharing/scheduler.hpp"
#include "shm/protocol/protocol.hpp"
#include "workers/pool/feed.hpp"

namespace stoker::daemon {

/// What a pipeline has done, or the whole daemon.
struct Counters {
  double samples_loaded = 0;
  double samples_served = 0;
  double samples_shared = 0;
  double read_bytes = 0;
  double worker_cpu_seconds = 0;
  double worker_restarts = 0;
  double slots_taken_back = 0;
  double listings = 0;
};

struct CounterName {
  double Counters::* member;
  std::string_view key;  ///< In the status; the metric is stokerd_KEY_total.
  std::string_view help;
};

constexpr auto kCounterNames = std::to_array<CounterName>({
    {&Counters::samples_loaded, "samples_loaded", "Samples that workers have loaded."},
    {&Counters::samples_served, "samples_served", "Samples that clients were given."},
    {&Counters::samples_shared, "samples_shared",
     "Samples that clients were given from work that had already been given out."},
    {&Counters::read_bytes, "read_bytes", "Bytes that workers have read."},
    {&Counters::worker_cpu_seconds, "worker_cpu_seconds",
     "CPU time that workers spent on samples."},
    {&Counters::worker_restarts, "worker_restarts", "Workers that were replaced."},
    {&Counters::slots_taken_back, "slots_taken_back", "Slots taken back from stalled clients."},
    {&Counters::listings, "listings", "Times that a source was listed."},
});

inline Counters& operator+=(Counters& sum, const Counters& more) {
  for (const CounterName& name : kCounterNames) sum.*name.member += more.*name.member;
  return sum;
}

/// Shares the work of one pipeline among its clients: it turns their requests into jobs for the
/// pool, and lends them the slots that result. It has no threads, clocks or system calls.
///
/// A row's bytes depend only on its sample, place, attempt and handoff. So a requested row is lent
/// from a slot that still holds it, or else claimed in a job that will produce it, or else put in a
/// new job. Failing to find a row costs only the work of loading it again.
class Exchange {
 public:
  /// What the exchange does to the clients and the rings.
  class Output {
   public:
    virtual ~Output() = default;
    virtual void lend(ClientId client, protocol::Loan loan) = 0;
    virtual void lose(ClientId client, protocol::Lost lost) = 0;
    virtual void reclaim(int ring, std::uint64_t position) = 0;
    virtual void set_wrap_after_slots(std::uint32_t slots) = 0;
  };

  Exchange(Output& output, int rings, std::size_t ring_bytes, std::int64_t samples);

  /// Sets the time, in seconds, for the calls that follow.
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

  /// Starts the next job. Call it only when the pool has nothing queued.
  std::optional<Task> next_task();
  [[nodiscard]] double slack() const { return scheduler_.slack(now_); }

  /// Reclaims old slots so that the writers have room. Returns whether a loan was in the way that
  /// may be taken back within `kGraceSeconds`; the caller must then try again.
  bool make_room();

  [[nodiscard]] const ClientState& state(ClientId client) const {
    return scheduler_.clients.at(client);
  }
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
  void lend(RetainedSlot& slot, const Claim& claim);
  RetainedSlot& keep(const std::shared_ptr<Job>& job, const Slot& slot);
  void finish_rows(Job& job, std::uint32_t begin, std::uint32_t end);
  void end_loan(ClientState& state, const OpenLoan& loan);
  void choose_wrap();
  void forget_if_unused(const Job& job);
  std::shared_ptr<Job> started_job(std::uint64_t id) const;

  Output& output_;
  std::int64_t samples_;
  double now_ = 0;
  Scheduler scheduler_;

  /// A lossy hash table from a row to where it was last put: the job's id * `kMostAskRows` + the
  /// row's number in the job. `find` checks each hit against the job.
  std::vector<std::uint64_t> hints_;
  std::vector<RetainedSlots> retained_;
  std::unordered_map<std::uint64_t, std::shared_ptr<Job>> jobs_;  ///< Unfinished, or in a log.
  std::map<std::uint64_t, Job*> unfinished_;
  std::uint64_t next_job_ = 1;
  std::uint64_t first_fresh_job_ = 1;  ///< Earlier jobs are not shared.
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
