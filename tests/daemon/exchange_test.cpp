// Who gets the workers' time, with a simulated pool and clock.

#include "daemon/sharing/exchange.hpp"

#include <deque>

#include "tests/support/catch.hpp"

namespace {

namespace st = stoker;
using st::daemon::ClientId;

/// One worker that takes a millisecond a row, and clients that keep two batches of ten asked for.
class Simulation final : public st::daemon::Exchange::Output {
 public:
  static constexpr std::uint32_t kRows = 10;

  void arrive(ClientId client, std::int64_t position) {
    exchange_.join(client);
    next_[client] = position;
    ask(client);
    ask(client);
  }

  void leave(ClientId client) {
    exchange_.leave(client);
    std::erase_if(loans_, [&](const auto& loan) { return loan.first == client; });
  }

  void run(int tasks, double seconds_each = 0.02) {
    for (; tasks > 0; --tasks) {
      exchange_.set_time(now_ += seconds_each);
      while (!loans_.empty()) {
        const auto [client, loan] = loans_.front();
        loans_.pop_front();
        ++batches[client];
        exchange_.take(client, st::protocol::Return{loan, false});
        ask(client);
      }
      exchange_.make_room();
      load(exchange_.next_task().value());
      exchange_.make_room();
    }
  }

  std::uint32_t slot_bytes = 40'000;  ///< The ring has room for about twenty of these.
  std::map<ClientId, int> batches;
  std::set<std::size_t> offsets;  ///< Where slots were written.

 private:
  void ask(ClientId client) {
    st::protocol::Ask ask{++batch_ids_, st::Handoff::finished, {}};
    for (std::uint32_t row = 0; row < kRows; ++row, ++next_[client]) {
      ask.rows.push_back({next_[client], {0, next_[client]}, row, 0});
    }
    exchange_.take(client, ask);
  }

  void load(const st::Task& task) {
    // Nothing is on loan, so a worker that had to wait now would wait for ever.
    REQUIRE(log_.needed_for(1, end_) <= reclaimed_);
    st::Slot slot;
    slot.summary = {.records = kRows,
                    .payload_bytes = slot_bytes,
                    .effort = {.decode_seconds = kRows * 1e-3},
                    .position = log_.start_after(end_)};
    end_ = st::LogLayout::end_of(slot.summary);
    offsets.insert(log_.offset(slot.summary.position));
    for (const st::TaskRow& row : task.rows)
      slot.records.push_back({.batch_id = task.batch_id, .row = row.row});
    exchange_.take(slot);
  }

  void lend(ClientId client, st::protocol::Loan loan) override {
    loans_.emplace_back(client, loan.id);
  }
  void lose(ClientId /*client*/, st::protocol::Lost /*lost*/) override {}
  void reclaim(int /*ring*/, std::uint64_t position) override { reclaimed_ = position; }
  void set_wrap_after_slots(std::uint32_t slots) override {
    log_ = st::LogLayout(st::kLeastRingBytes, slots);
  }

  st::daemon::Exchange exchange_{*this, 1, st::kLeastRingBytes, 1'000'000};
  st::LogLayout log_{st::kLeastRingBytes};
  double now_ = 0;
  std::uint64_t end_ = 0;
  std::uint64_t reclaimed_ = 0;
  std::uint64_t batch_ids_ = 0;
  std::map<ClientId, std::int64_t> next_;
  std::deque<std::pair<ClientId, std::uint64_t>> loans_;
};

TEST_CASE("there is no slack while a client waits for what only workers can do") {
  st::daemon::Scheduler scheduler(4);
  const auto waiting = [&](ClientId client, st::Handoff handoff, double slack) {
    st::daemon::ClientState& state = scheduler.clients[client];
    state.handoff = handoff;
    state.slack = slack;
    state.claims = 1;
  };
  waiting(1, st::Handoff::packed, 0.5);
  waiting(2, st::Handoff::packed, 0.25);
  CHECK(scheduler.slack(0) == 0.25);
  waiting(3, st::Handoff::finished, 1);
  CHECK(scheduler.slack(0) == 0);
  scheduler.clients[3].claims = 0;
  CHECK(scheduler.slack(0) == 0.25);
}

}  // namespace

TEST_CASE("a client that is a second late catches up, and then both go at full speed") {
  Simulation simulation;
  simulation.arrive(1, 0);
  simulation.run(100);
  simulation.batches.clear();
  simulation.arrive(2, 0);
  simulation.run(100);
  CHECK(simulation.batches[1] >= 24);
  CHECK(simulation.batches[2] >= 70);
  simulation.run(120);
  simulation.batches.clear();
  simulation.run(100);
  CHECK(simulation.batches == std::map<ClientId, int>{{1, 100}, {2, 100}});
}

TEST_CASE("the logs wrap early only for a lone client that fills them in moments") {
  Simulation simulation;
  const auto places_used = [&](double seconds_each) {
    simulation.run(50, seconds_each);
    simulation.offsets.clear();
    simulation.run(50, seconds_each);
    return simulation.offsets.size();
  };
  simulation.arrive(1, 0);
  CHECK(places_used(0.001) <= st::kSlots);
  CHECK(places_used(0.02) >= 20);
  simulation.arrive(2, 500'000);
  CHECK(places_used(0.001) >= 20);
}

TEST_CASE(
    "a worker has room, wherever in the log early wrapping starts and however soon it stops") {
  for (const std::uint32_t slot_bytes : {10'000U, 40'000U, 75'000U, 125'000U}) {
    for (int together = 100; together < 200; ++together) {
      for (int alone = 1; alone <= 4; ++alone) {
        CAPTURE(slot_bytes, together, alone);
        Simulation simulation;
        simulation.slot_bytes = slot_bytes;
        simulation.arrive(1, 0);
        simulation.arrive(2, 500'000);
        simulation.run(together, 0.001);
        simulation.leave(2);
        simulation.run(alone, 0.001);
        simulation.arrive(3, 900'000);
        simulation.run(100, 0.001);
      }
    }
  }
}

TEST_CASE("clients that are far apart get equal shares") {
  Simulation simulation;
  simulation.arrive(1, 500'000);
  simulation.run(100);
  simulation.arrive(2, 0);
  simulation.run(10);
  simulation.batches.clear();
  simulation.run(100);
  CHECK(simulation.batches == std::map<ClientId, int>{{1, 50}, {2, 50}});
}
