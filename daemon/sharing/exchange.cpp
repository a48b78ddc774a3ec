#include "daemon/sharing/exchange.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "base/math/random.hpp"
#include "base/text/text.hpp"
#include "stoker/errors.hpp"

namespace stoker::daemon {
namespace {

using RowState = Job::Result::State;

/// Older slots are not lent, so an edit to a file reaches every client within this time.
constexpr double kOldestSeconds = 60;

/// Logs that fill faster than this keep too little to help a client that joins later. While there
/// is only one client, they then wrap after `kSlotsInCache` slots, which is faster.
constexpr double kShortestKeepSeconds = 0.25;
constexpr std::uint32_t kSlotsInCache = 3;

// These bound the memory that one client can make the daemon use.
constexpr std::size_t kMostOpenRows = std::size_t{1} << 21;
constexpr std::size_t kMostOpenRuns = std::size_t{1} << 17;

std::size_t rows_to_remember(int rings, std::size_t ring_bytes) {
  return std::clamp<std::size_t>(std::bit_ceil(to_size(rings) * ring_bytes / 1024), 1U << 12U,
                                 1U << 20U);
}

Effort share_of(Effort effort, double share) {
  for (const auto time : {&Effort::read_seconds, &Effort::decode_seconds, &Effort::cpu_seconds,
                          &Effort::transform_seconds, &Effort::ring_wait_seconds}) {
    effort.*time *= share;
  }
  const auto scale = [&](std::int64_t& count) {
    count = std::llround(static_cast<double>(count) * share);
  };
  scale(effort.read_bytes);
  Traffic::for_each_figure([&](Traffic::Figure figure) { scale(effort.traffic.*figure); });
  return effort;
}

}  // namespace

Exchange::Exchange(Output& output, int rings, std::size_t ring_bytes, std::int64_t samples)
    : output_(output),
      samples_(samples),
      scheduler_(rings),
      hints_(rows_to_remember(rings, ring_bytes)),
      retained_(to_size(rings), RetainedSlots(ring_bytes, hints_.size() / 2 / to_size(rings))),
      all_ring_bytes_(to_size(rings) * ring_bytes) {}

void Exchange::join(ClientId client) {
  // Files may have been edited between one run and the next.
  if (scheduler_.clients.empty()) first_fresh_job_ = next_job_;
  scheduler_.clients.try_emplace(client);
}

void Exchange::leave(ClientId client) {
  ClientState& state = scheduler_.clients.at(client);
  take(client, protocol::Cancel{UINT64_MAX});
  for (const auto& [id, loan] : state.loans) end_loan(state, loan);
  scheduler_.clients.erase(client);
}

void Exchange::take(ClientId client, protocol::Ask ask) {
  ClientState& state = scheduler_.clients.at(client);
  for (const TaskRow& row : ask.rows) {
    if (row.index < 0 || row.index >= samples_) {
      throw protocol::Violation(fmt::format("there is no sample {} among {}", row.index, samples_));
    }
  }
  if (ask.batch_id < state.first_batch_id) return;
  if (ask.batch_id == UINT64_MAX) throw protocol::Violation("a batch id is out of range");
  if (state.open_rows + ask.rows.size() > kMostOpenRows ||
      state.claims + state.loans.size() > kMostOpenRuns) {
    throw protocol::Violation(fmt::format(
        "a client may wait for at most {} rows, in {} runs (lower prefetch, or the batch size)",
        kMostOpenRows, kMostOpenRuns));
  }
  const Task task{ask.batch_id, ask.handoff, std::move(ask.rows)};
  scheduler_.note_batch(state, task);
  want(client, task);
}

// Consecutive places get consecutive entries, so recent rows never evict each other.
std::uint64_t& Exchange::hint_for(const TaskRow& row, Handoff handoff) {
  const std::uint64_t stream =
      mix((std::uint64_t{row.attempt} << 2U) | static_cast<unsigned>(handoff));
  const std::uint64_t place =
      (to_size(row.place.epoch) * to_size(samples_)) + to_size(row.place.position);
  return hints_[(stream + place) & (hints_.size() - 1)];
}

Exchange::Found Exchange::find(const TaskRow& row, Handoff handoff, Job* likely) {
  const std::uint64_t hint = hint_for(row, handoff);
  const std::uint64_t id = hint / protocol::kMostAskRows;
  const auto number = static_cast<std::uint32_t>(hint % protocol::kMostAskRows);
  if (id < first_fresh_job_) return {};
  Job* job = likely;
  if (job == nullptr || job->task.batch_id != id) {
    const auto found = jobs_.find(id);
    if (found == jobs_.end()) return {};
    job = found->second.get();
  }
  const TaskRow& has = job->task.rows[number];
  const Job::Result& result = job->results[number];
  const bool same = job->task.handoff == handoff && has.index == row.index &&
                    has.place == row.place && has.attempt == row.attempt;
  const bool available = result.state == RowState::awaited ||
                         (result.slot != nullptr && now_ - result.slot->made < kOldestSeconds);
  return same && available ? Found{job, number} : Found{};
}

void Exchange::want(ClientId client, const Task& task) {
  Job* fresh = nullptr;
  Job* running = nullptr;  // The job of `run`, whose rows are all awaited or all in one slot.
  Claim run;
  for (const TaskRow& row : task.rows) {
    Found found = find(row, task.handoff, running);
    if (found.job == nullptr) {
      if (fresh == nullptr) {
        const std::uint64_t id = next_job_++;
        fresh = unfinished_[id] = (jobs_[id] = std::make_shared<Job>()).get();
        fresh->task = {id, task.handoff, {}};
      }
      found = {fresh, static_cast<std::uint32_t>(fresh->unfinished++)};
      fresh->task.rows.push_back({row.index, row.place, found.row, row.attempt});
      fresh->results.emplace_back();
      hint_for(row, task.handoff) = (fresh->task.batch_id * protocol::kMostAskRows) + found.row;
    }
    if (found.job != running || found.row != run.first + run.rows ||
        row.row != run.clients_row + run.rows ||
        running->results[found.row].slot != running->results[run.first].slot) {
      if (running != nullptr) serve(*running, run);
      running = found.job;
      run = {client, task.batch_id, row.row, found.row};
    }
    ++run.rows;
  }
  if (running != nullptr) serve(*running, run);
}

void Exchange::serve(Job& job, Claim claim) {
  if (RetainedSlot* const slot = job.results[claim.first].slot) {
    lend(*slot, claim);
    return;
  }
  ClientState& state = scheduler_.clients.at(claim.client);
  claim.unfinished = claim.rows;
  job.claims.push_back(claim);
  ++state.claims;
  state.open_rows += claim.rows;
  if (!job.started) state.queue.emplace(claim.batch_id, job.task.batch_id);
}

void Exchange::lend(RetainedSlot& slot, const Claim& claim) {
  ClientState& state = scheduler_.clients.at(claim.client);
  const auto results = std::span(slot.job->results).subspan(claim.first, claim.rows);
  std::int64_t served = 0;
  std::int64_t shared = 0;
  for (Job::Result& result : results) {
    if (result.state != RowState::finished) continue;
    ++served;
    if (std::exchange(result.was_lent, true)) ++shared;
  }
  state.samples_served += served;
  state.samples_shared += shared;
  counters_.samples_served += static_cast<double>(served);
  counters_.samples_shared += static_cast<double>(shared);

  protocol::Loan loan{next_loan_++, static_cast<std::uint32_t>(slot.ring), slot.summary};
  loan.slot.effort = share_of(slot.summary.effort, static_cast<double>(claim.rows) / slot.rows);
  loan.first_record = results.front().first_record;
  loan.records =
      std::uint32_t{results.back().first_record} + results.back().records - loan.first_record;
  loan.batch_id = claim.batch_id;
  loan.row_shift = claim.clients_row - claim.first;
  ++slot.loans;
  slot.last_lent = now_;
  state.open_rows += claim.rows;
  state.loans.emplace_hint(
      state.loans.end(), loan.id,
      OpenLoan{claim, slot.job, &slot, slot.ring, slot.summary.position, now_});
  output_.lend(claim.client, loan);
}

void Exchange::end_loan(ClientState& state, const OpenLoan& loan) {
  state.open_rows -= loan.claim.rows;
  if (retained_[to_size(loan.ring)].holds(loan.position)) --loan.slot->loans;
}

void Exchange::take(ClientId client, const protocol::Return& given) {
  ClientState& state = scheduler_.clients.at(client);
  const auto node = state.loans.extract(given.loan);
  if (!node) throw protocol::Violation("a slot was returned that was not on loan");
  const OpenLoan& loan = node.mapped();
  end_loan(state, loan);
  if (!given.missed || loan.claim.batch_id < state.first_batch_id) return;
  const auto rows = std::span(loan.job->task.rows).subspan(loan.claim.first, loan.claim.rows);
  Task again{loan.claim.batch_id, loan.job->task.handoff, {rows.begin(), rows.end()}};
  for (TaskRow& row : again.rows) row.row += loan.claim.clients_row - loan.claim.first;
  want(client, again);
}

void Exchange::take(ClientId client, const protocol::Cancel& cancel) {
  ClientState& state = scheduler_.clients.at(client);
  state.first_batch_id = std::max(state.first_batch_id, cancel.first_batch_id);
  state.queue.erase(state.queue.begin(), state.queue.lower_bound({state.first_batch_id, 0}));
  for (auto at = unfinished_.begin(); at != unfinished_.end();) {
    Job& job = *(at++)->second;
    std::erase_if(job.claims, [&](const Claim& claim) {
      if (claim.client != client || claim.batch_id >= state.first_batch_id) return false;
      --state.claims;
      state.open_rows -= claim.unfinished;
      return true;
    });
    if (job.started || !job.claims.empty()) continue;
    job.unfinished = 0;
    forget_if_unused(job);
  }
}

void Exchange::take(ClientId client, const protocol::Slack& slack) {
  scheduler_.clients.at(client).slack = std::max(0.0, slack.seconds);
}

std::optional<Task> Exchange::next_task() {
  ClientState* const state = scheduler_.next(now_);
  if (state == nullptr) return std::nullopt;
  Job& job = *unfinished_.at(state->queue.begin()->second);
  job.started = true;
  scheduler_.charge(*state, job.task, now_);
  for (const Claim& claim : job.claims) {
    scheduler_.clients.at(claim.client).queue.erase({claim.batch_id, job.task.batch_id});
  }
  return job.task;
}

std::shared_ptr<Job> Exchange::started_job(std::uint64_t id) const {
  const auto found = jobs_.find(id);
  if (found == jobs_.end() || !found->second->started) {
    throw WorkerError("a worker sent a record with a wrong batch id");
  }
  return found->second;
}

void Exchange::take(const Slot& slot) {
  counters_.read_bytes += static_cast<double>(slot.summary.effort.read_bytes);
  counters_.worker_cpu_seconds += slot.summary.effort.cpu_seconds;
  written_ += bytes_used(slot.summary);
  if (slot.records.empty()) return;
  const std::shared_ptr<Job> job = started_job(slot.records.front().batch_id);
  RetainedSlot& kept = keep(job, slot);
  const std::uint32_t end = kept.first_row + kept.rows;
  for (const Claim& claim : job->claims) {
    if (const Claim part = claim.within(kept.first_row, end); part.rows > 0) lend(kept, part);
  }
  const std::uint32_t finished = kept.rows - (slot.summary.splits_row != 0 ? 1 : 0);
  counters_.samples_loaded += finished;
  scheduler_.note_cost(job->task.handoff, slot.summary.effort.busy_seconds(), finished);
  finish_rows(*job, kept.first_row, kept.first_row + finished);
}

// A slot holds consecutive rows of one job. Only the last may continue in the next slot.
RetainedSlot& Exchange::keep(const std::shared_ptr<Job>& job, const Slot& slot) {
  const std::uint32_t first = slot.records.front().row;
  std::uint32_t last = first;
  for (const Record& record : slot.records) {
    if (record.row - last > 1 || record.row >= job->results.size() ||
        job->results[record.row].state == RowState::finished) {
      throw WorkerError("a worker sent a record with a wrong row");
    }
    last = record.row;
  }
  RetainedSlot& kept = retained_[to_size(slot.ring)].add(
      {slot.ring, slot.summary, job, first, last - first + 1, now_});
  ++job->retained_slots;
  if (job->results[first].state == RowState::begun) kept.summary.splits_row = 1;
  for (std::size_t begin = 0, end = 0; begin < slot.records.size(); begin = end) {
    const Record& record = slot.records[begin];
    while (end < slot.records.size() && slot.records[end].row == record.row) ++end;
    Job::Result& result = job->results[record.row];
    const bool goes_on = record.row == last && slot.summary.splits_row != 0;
    // A failed read is not shared, since it may succeed for the next client.
    const bool sharable = result.state == RowState::awaited && !goes_on &&
                          slot.records[end - 1].kind != Record::Kind::unreadable;
    result = {sharable ? &kept : nullptr, static_cast<std::uint16_t>(begin),
              static_cast<std::uint16_t>(end - begin),
              goes_on ? RowState::begun : RowState::finished};
  }
  return kept;
}

void Exchange::take(const LostRow& lost) {
  const std::shared_ptr<Job> job = started_job(lost.batch_id);
  const std::uint32_t row = lost.row.row;
  job->results.at(row).state = RowState::finished;
  for (const Claim& claim : job->claims) {
    if (const Claim part = claim.within(row, row + 1); part.rows > 0) {
      output_.lose(claim.client, {claim.batch_id, part.clients_row, lost.row.attempt, lost.reason});
    }
  }
  finish_rows(*job, row, row + 1);
}

void Exchange::finish_rows(Job& job, std::uint32_t begin, std::uint32_t end) {
  for (Claim& claim : job.claims) {
    ClientState& state = scheduler_.clients.at(claim.client);
    const std::uint32_t rows = claim.within(begin, end).rows;
    state.open_rows -= rows;
    claim.unfinished -= rows;
    if (claim.unfinished == 0) --state.claims;
  }
  std::erase_if(job.claims, [](const Claim& claim) { return claim.unfinished == 0; });
  job.unfinished -= end - begin;
  forget_if_unused(job);
}

void Exchange::forget_if_unused(const Job& job) {
  if (job.unfinished > 0) return;
  const std::uint64_t id = job.task.batch_id;
  unfinished_.erase(id);
  if (job.retained_slots == 0) jobs_.erase(id);
}

void Exchange::choose_wrap() {
  const bool in_time = now_ - written_since_ < kShortestKeepSeconds;
  if (!in_time || written_ >= all_ring_bytes_) {
    fills_fast_ = in_time;
    written_ = 0;
    written_since_ = now_;
  }
  const std::uint32_t slots = fills_fast_ && scheduler_.clients.size() == 1 ? kSlotsInCache : 0;
  if (std::exchange(wrap_after_slots_, slots) != slots) output_.set_wrap_after_slots(slots);
}

bool Exchange::make_room() {
  choose_wrap();
  const std::function<bool()> may_take_back = [this] { return scheduler_.any_waits(now_); };
  const std::function<void(const RetainedSlot&)> on_drop = [this](const RetainedSlot& slot) {
    if (slot.loans > 0) ++counters_.slots_taken_back;
    --slot.job->retained_slots;
    forget_if_unused(*slot.job);
  };
  bool waits = false;
  for (std::size_t ring = 0; ring < retained_.size(); ++ring) {
    RetainedSlots& retained = retained_[ring];
    const std::uint64_t before = retained.reclaimed();
    waits |= retained.make_room(now_, wrap_after_slots_, may_take_back, on_drop);
    if (retained.reclaimed() != before)
      output_.reclaim(static_cast<int>(ring), retained.reclaimed());
  }
  return waits;
}

}  // namespace stoker::daemon
