#include "daemon/service.hpp"

#include <algorithm>

#include "base/system/log.hpp"
#include "base/text/text.hpp"
#include "pipeline/index/index.hpp"
#include "stoker/errors.hpp"

namespace stoker::daemon {

Service::Service(EventLoop& loop, PoolSettings settings, protocol::Open open, ClientId first_late,
                 std::function<void()> on_change)
    : loop_(loop),
      request_(std::move(open)),
      first_late_(first_late),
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
  for (const auto& segment : {index_, witness_}) bytes += segment ? segment->bytes().size() : 0;
  return bytes;
}

bool Service::can_keep_warm() const {
  return state_ == State::listing || (state_ != State::stale && witness_);
}

std::optional<double> Service::idle_seconds() const {
  return guests_.empty() ? std::optional(since_left_.seconds()) : std::nullopt;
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
  guests_.emplace(client, Guest{&connection});
  waiting_.insert(client);
  if (state_ == State::serving && !check_) check_freshness();
}

void Service::remove(ClientId client) {
  guests_.erase(client);
  since_left_.lap();
  if (waiting_.erase(client) > 0) return;
  exchange_->leave(client);
  pump();
}

void Service::check_freshness() {
  checking_for_ = waiting_;
  if (!witness_) {
    on_checked(/*fresh=*/has_members());
    return;
  }
  try {
    check_.emplace(loop_, witness_, timeout_, [this](bool fresh) { on_checked(fresh); });
  } catch (const std::exception&) {  // No thread or descriptor is to be had.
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
    if (waiting_.contains(client)) let_in(client);
  }
  if (!waiting_.empty()) check_freshness();
}

void Service::serve() {
  state_ = State::serving;
  for (const ClientId client : waiting()) {
    if (client < first_late_) let_in(client);
  }
  if (!waiting_.empty()) check_freshness();
}

bool Service::renew_from(const Service& newer) {
  if (!std::ranges::equal(index_->bytes(), newer.index_->bytes())) return false;
  witness_ = newer.witness_;
  first_late_ = newer.first_late_;
  state_ = State::listed;
  return true;
}

void Service::let_in(ClientId client) {
  Guest& guest = guests_.at(client);
  waiting_.erase(client);
  guest.earlier_restarts = pool_.restarts();
  exchange_->join(client);
  try {
    const RingSet& rings = pool_.ring_set();
    for (int ring = 0; ring < rings.size(); ++ring) {
      guest.connection->send(protocol::encode_reply(protocol::Ring{}),
                             rings.segment(ring).for_readers());
      guest.connection->flush();  // Or many clients at once would take many descriptors.
    }
    guest.connection->send(protocol::encode_reply(protocol::Opened{}), index_->for_readers());
  } catch (const WorkerError& error) {
    log::warn(error.what());
    guest.connection->send(protocol::encode_reply(protocol::Refusal{.message = error.what()}));
  }
}

void Service::on_index(std::shared_ptr<const Segment> index) {
  samples_ = Index(index->bytes()).size();
  index_ = std::move(index);
  witness_ = pool_.witness();
  Exchange::Outlet& outlet = *this;
  exchange_.emplace(outlet, pool_.size().workers, ring_bytes_, samples_);
  change_to(State::listed);
}

// This frees only the slot's header. Its bytes stay until they are reclaimed.
void Service::on_slot(Slot slot) {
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
    // Jobs wait in the exchange, where they can be joined, dropped and put in turn.
    while (!pool_.has_queue()) {
      std::optional<Task> task = exchange_->next_task();
      if (!task) break;
      pool_.submit(std::move(*task));
    }
  } catch (const WorkerError&) {
    fail(std::current_exception());
  }
}

void Service::lend(ClientId client, protocol::Loan loan) {
  const Guest& guest = guests_.at(client);
  loan.restarts = pool_.restarts() - guest.earlier_restarts;
  guest.connection->send(protocol::encode_reply(loan));
}

void Service::lose(ClientId client, protocol::Lost lost) {
  guests_.at(client).connection->send(protocol::encode_reply(std::move(lost)));
}

void Service::reclaim(int ring, std::uint64_t position) {
  pool_.ring_set().reclaim(ring, position);
}

PipelineStatus Service::status() const {
  Counters counters = exchange_ ? exchange_->counters() : Counters{};
  counters.worker_restarts = static_cast<double>(pool_.restarts());
  counters.listings = index_ ? 1 : 0;
  const std::string_view state = !index_ ? "listing" : guests_.empty() ? "warm" : "serving";
  return {0, request_.source, state, samples_, memory_bytes(), counters, {}};
}

ClientStatus Service::status_of(ClientId client) const {
  if (waiting_.contains(client)) return {};
  const Member& member = exchange_->member(client);
  return {.state = Members::is_stalled(member, clock_.seconds()) ? "stalled" : "loading",
          .place = member.place,
          .samples_served = member.samples_served,
          .samples_shared = member.samples_shared};
}

}  // namespace stoker::daemon
