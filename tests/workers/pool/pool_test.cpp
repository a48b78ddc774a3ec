#include "workers/pool/pool.hpp"

#include "tests/support/catch.hpp"

namespace {

struct DeafListener final : stoker::Feed::Listener {
  void on_index(std::shared_ptr<const stoker::Segment> /*index*/) override {}
  void on_slot(stoker::Slot /*slot*/) override {}
  void on_lost(stoker::LostRow /*lost*/) override {}
};

}  // namespace

TEST_CASE("the event loop runs on while a worker is slow to end") {
  stoker::EventLoop loop;
  DeafListener listener;
  // It closes its socket and lives on, so the pool gives it a second before it kills it.
  const stoker::Pool pool(loop, listener,
                          {.ring_bytes = stoker::kLeastRingBytes,
                           .program = "/bin/sh",
                           .environment = stoker::worker_environment(),
                           .first_arguments = {"-c", "exec sleep 100 3>&-"}},
                          std::vector<std::uint8_t>(1));
  int ticks = 0;
  std::optional<stoker::Timer> timer;
  timer.emplace(loop, [&] {
    ++ticks;
    pool.restarts() == 0 ? timer->fire_within(0.02) : loop.stop();
  });
  timer->fire_within(0.02);
  loop.run();
  CHECK(ticks >= 10);
}
