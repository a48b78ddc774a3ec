// Recovery while a GPU reads the rings.

#include <csignal>

#include "tests/loader/recovery/rig.hpp"
#include "tests/loader/recovery/target.hpp"
#include "tests/support/gpu.hpp"

namespace {

namespace st = stoker;
using test::On;
using test::Rig;

constexpr int kSlots = static_cast<int>(st::kSlots);

/// Returns once its one worker has filled its ring and has more to do, and no slot is copied.
st::Loader open_stalled(const Rig& rig, const test::Target& target, st::Options options) {
  options.prefetch = 2 * kSlots;
  rig.set_trap(st::Stage::task_received, SIGSTOP);
  st::Loader loader = target.open(rig.pipeline(), options);
  target.stall(true);
  const pid_t worker = rig.wait_for_victim();
  test::wait_until("the worker stops", [&] { return test::state_of(worker) == 'T'; });
  test::signal_child(::getpid(), worker, SIGCONT);
  test::wait_until("the ring is full", [&] { return rig.orders().published[0] >= kSlots; });
  return loader;
}

void kill_at_every_stage(On device, st::DecodeMode jpeg) {
  const Rig rig(32, /*with_large=*/true);
  const test::Digests calm = rig.calm();
  const test::Target target(device);
  st::Options options = Rig::options(2);
  options.decode = jpeg;
  st::Loader loader = target.open(rig.pipeline(), options);
  for (int stage = 0; stage < test::kStages; ++stage) {
    CAPTURE(stage);
    rig.set_trap(static_cast<st::Stage>(stage), SIGKILL, 2);
    REQUIRE(test::digests_of(loader, 0, target.stream()) == calm);
    const pid_t victim = rig.wait_for_victim();
    test::wait_until("the worker is replaced", [&] { return test::state_of(victim) == 0; });
  }
  CHECK(test::digests_of(loader, 0, target.stream()) == calm);
  CHECK(loader.stats().worker_restarts == test::kStages);
  CHECK(target.faults() == 0);
}

}  // namespace

TEST_CASE("waiting for ring space is not a hang") {
  constexpr double kTimeout = 2;
  const Rig rig;
  const test::Target target(On::fake);
  st::Loader loader = open_stalled(rig, target, Rig::options(1, kTimeout));
  test::let_pass(2 * kTimeout);
  target.stall(false);
  CHECK(test::digests_of(loader, 0, target.stream()) == rig.calm());
  CHECK(loader.stats().ring_wait_seconds > kTimeout);
  CHECK(loader.stats().worker_restarts == 0);
}

TEST_CASE("a replacement leaves alone the slots that are still being copied") {
  const Rig rig;
  const test::Target target(On::fake);
  st::Options options = Rig::options(1);
  options.decode = GENERATE(st::DecodeMode::workers, st::DecodeMode::gpu);
  st::Loader loader = open_stalled(rig, target, options);
  const pid_t first = test::workers_of(::getpid()).at(0);
  test::signal_child(::getpid(), first, SIGSTOP);
  test::wait_until("the worker stops", [&] { return test::state_of(first) == 'T'; });
  rig.set_trap(st::Stage::task_received, SIGCONT);  // Harmless: it only tells who came by.
  test::signal_child(::getpid(), first, SIGKILL);
  test::wait_until("the replacement has a task", [&] { return rig.orders().victim != 0; });
  test::let_pass(0.2);
  CHECK(rig.orders().published[0] == kSlots);
  target.stall(false);
  CHECK(test::digests_of(loader, 0, target.stream()) == rig.calm());
  CHECK(loader.stats().transfer == st::Transfer::pinned);
  CHECK(loader.stats().worker_restarts == 1);
  CHECK(target.faults() == 0);
}

TEST_CASE("a kill at each stage of a write changes no byte on the fake device") {
  kill_at_every_stage(On::fake, st::DecodeMode::gpu);
}

TEST_CASE("a kill at each stage of a write changes no byte on a GPU", "[gpu]") {
  STOKER_REQUIRE_GPU();
  kill_at_every_stage(On::cuda, st::DecodeMode::gpu);
}
