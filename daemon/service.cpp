#include "daemon/service.hpp"
#include <sys/eventfd.h>
#include <algorithm>
#include <cstddef>
#include <thread>
#include "base/system/listing_stamps.hpp"
#include "base/system/log.hpp"
#include "pipeline/index/index.hpp"
#include "stoker/errors.hpp"

namespace stoker::daemon {
namespace {

constexpr eventfd_t kFresh = 1;
constexpr eventfd_t kStale = 2;
constexpr double kLongestCheck = 3600;

std::vector<std::int64_t> samples_of(const Task& task) {
  std::vector<std::int64_t> samples(task.rows.size());
  std::ranges::transform(task.rows, samples.begin(), &TaskRow::index);
  return samples;
}

}  // namespace

Service::Service(EventLoop& loop, PoolSettings settings, protocol::Open open,
                 ClientId first_late_client, std::function<void()> on_change)
    : loop_(loop),
      request_(std::move(open)),
      first_late_client_(first_late_client),
      on_change_(std::move(on_change)),
      ring_bytes_(settings.ring_bytes),
      timeout_(settings.timeout),
      grace_(loop, [this] { pump(); }),
      pool_(
          loop, *this,
          [&] {
            settings.source = request_.source;
            settings.on_fault = [this](std::exception_ptr fault) { fail(std::move(fault)); };
            return std::move(settings);
          }(),
          bytes_of(request_.pipeline)) {}

std::size_t Service::memory_bytes() const {
  std::size_t bytes = ring_bytes_ * to_size(pool_.size().workers);
  for (const auto& segment : {index_, stamps_}) bytes += segment ? segment->bytes().size() : 0;
  return bytes;
}

bool Service::can_keep_warm() const {
  return state_ == State::listing || (state_ != State::stale && stamps_);
}

std::optional<double> Service::idle_seconds() const {
  return clients_.empty() ? std::optional(since_left_.seconds()) : std::nullopt;
}

void Service::change_to(State state) {
  if (state_ != State::failed) state_ = state;
  on_change_();
}

void Service::fail(std::exception_ptr fault) {
  if (!fault_) fault_ = std::move(fault);
  change_to(State::failed);
}

void Service::add(ClientId client, Connection& connection) {
  clients_.emplace(client, Client{&connection});
  waiting_.insert(client);
  if (state_ == State::serving && !check_) check_freshness();
}

void Service::remove(ClientId client) {
  clients_.erase(client);
  since_left_.lap();
  if (waiting_.erase(client) > 0) return;
  exchange_->leave(client);
  pump();
}

void Service::check_freshness() {
  checking_for_ = waiting_;
  if (!stamps_) {
    on_checked(/*fresh=*/has_admitted_clients());
    return;
  }
  try {
    check_.emplace(loop_, stamps_, timeout_, [this](bool fresh) { on_checked(fresh); });
  } catch (const std::exception&) {  // Out of threads or descriptors.
    on_checked(/*fresh=*/false);
  }
}

void Service::on_checked(bool fresh) {
  check_.reset();
  if (!fresh) {
    change_to(State::stale);
    return;
  }
  for (const ClientId client : checking_for_) {
    if (waiting_.contains(client)) admit(client);
  }
  if (!waiting_.empty()) check_freshness();
}

void Service::serve() {
  state_ = State::serving;
  for (const ClientId client : waiting()) {
    if (client < first_late_client_) admit(client);
  }
  if (!waiting_.empty()) check_freshness();
}

bool Service::renew_from(const Service& newer) {
  // An index starts with its digests. The time of the listing always differs, so skip that.
  constexpr std::size_t kTime = offsetof(Index::Digests, listed);
  constexpr std::size_t kRest = kTime + sizeof(Index::Digests::listed);
  const Bytes ours = index_->bytes();
  const Bytes theirs = newer.index_->bytes();
  if (!std::ranges::equal(ours.first(kTime), theirs.first(kTime)) ||
      !std::ranges::equal(ours.subspan(kRest), theirs.subspan(kRest))) {
    return false;
  }
  stamps_ = newer.stamps_;
  first_late_client_ = newer.first_late_client_;
  state_ = State::listed;
  return true;
}

void Service::admit(ClientId client) {
  Client& entry = clients_.at(client);
  waiting_.erase(client);
  entry.earlier_restarts = pool_.restarts();
  exchange_->join(client);
  try {
    const RingSet& rings = pool_.ring_set();
    for (int ring = 0; ring < rings.size(); ++ring) {
      entry.connection->send(protocol::encode_reply(protocol::Ring{}),
                             rings.segment(ring).for_readers());
      entry.connection->flush();  // Closes the descriptor, so that they do not pile up.
    }
    entry.connection->send(protocol::encode_reply(protocol::Opened{}), index_->for_readers());
  } catch (const WorkerError& error) {
    log::warn(error.what());
    entry.connection->send(protocol::encode_reply(protocol::Refusal{.message = error.what()}));
  }
}

void Service::on_index(std::shared_ptr<const Segment> index) {
  samples_ = Index(index->bytes()).size();
  index_ = std::move(index);
  stamps_ = pool_.stamps();
  Exchange::Output& output = *this;
  exchange_.emplace(output, pool_.size().workers, ring_bytes_, samples_);
  change_to(State::listed);
}

// This frees only the slot's header. Its bytes stay until they are reclaimed.
void Service::on_slot(Slot slot) {
  reads_urls_ |= slot.summary.effort.traffic.requests > 0;
  pool_.release(slot);
  exchange_->set_time(clock_.seconds());
  exchange_->take(slot);
  pump();
}

void Service::on_lost(LostRow lost) {
  exchange_->take(lost);
  pump();
}

void Service::pump() {
  if (!exchange_ || state_ == State::failed) return;
  try {
    exchange_->set_time(clock_.seconds());
    if (exchange_->make_room()) grace_.fire_within(kGraceSeconds / 4);
    pool_.set_slack(exchange_->slack());
    // Jobs wait in the exchange rather than the pool, so that they can be reordered or dropped.
    while (!pool_.has_queue()) {
      std::optional<Task> task = exchange_->next_task();
      if (!task) break;
      if (reads_urls_) pool_.forecast(samples_of(*task));
      pool_.submit(std::move(*task));
    }
  } catch (const WorkerError&) {
    fail(std::current_exception());
  }
}

void Service::lend(ClientId client, protocol::Loan loan) {
  const Client& entry = clients_.at(client);
  loan.restarts = pool_.restarts() - entry.earlier_restarts;
  entry.connection->send(protocol::encode_reply(loan));
}

void Service::lose(ClientId client, protocol::Lost lost) {
  clients_.at(client).connection->send(protocol::encode_reply(std::move(lost)));
}

void Service::reclaim(int ring, std::uint64_t position) {
  const RingSet& rings = pool_.ring_set();
  LogControl::of(rings.segment(ring).bytes()).reclaimed = position;
  rings.wake_writer(ring);
}

void Service::set_wrap_after_slots(std::uint32_t slots) {
  const RingSet& rings = pool_.ring_set();
  for (int ring = 0; ring < rings.size(); ++ring) {
    LogControl::of(rings.segment(ring).bytes()).wrap_after_slots = slots;
    rings.wake_writer(ring);
  }
}

Counters Service::counters() const {
  Counters counters = exchange_ ? exchange_->counters() : Counters{};
  counters.worker_restarts = static_cast<double>(pool_.restarts());
  counters.listings = index_ ? 1 : 0;
  return counters;
}

const ClientState* Service::state_of(ClientId client) const {
  return waiting_.contains(client) ? nullptr : &exchange_->state(client);
}

bool Service::is_stalled(ClientId client) const {
  const ClientState* const state = state_of(client);
  return state != nullptr && Scheduler::is_stalled(*state, clock_.seconds());
}

FreshnessCheck::FreshnessCheck(EventLoop& loop, std::shared_ptr<const Segment> stamps,
                               double timeout, std::function<void(bool fresh)> on_result)
    : result_(std::make_shared<const Descriptor>(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK))),
      deadline_(loop, [on_result] { on_result(false); }),
      watch_(loop, result_->get(), [fd = result_->get(), on_result = std::move(on_result)] {
        eventfd_t result = 0;
        if (::eventfd_read(fd, &result) == 0) on_result(result == kFresh);
      }) {
  deadline_.fire_within(std::min(timeout, kLongestCheck));
  std::thread([result = result_, stamps = std::move(stamps)] {
    try {
      ::eventfd_write(result->get(), stamps_match(stamps->bytes()) ? kFresh : kStale);
    } catch (const std::exception&) {
      ::eventfd_write(result->get(), kStale);
    }
  }).detach();
}

}  // namespace stoker::daemon
