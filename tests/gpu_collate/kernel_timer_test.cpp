#include "gpu_collate/collate/kernel_timer.hpp"

#include <cmath>

#include "tests/gpu_collate/fake_device.hpp"
#include "tests/support/catch.hpp"

namespace test {
namespace {

using stoker::gpu::KernelTimer;

struct TimerRig {
  explicit TimerRig(double seconds_per_launch)
      : device({.seconds_per_launch = seconds_per_launch}) {}

  void launch(int times) {
    while (times-- > 0) device.launch(stoker::gpu::CopyWork{}, stream.get());
  }

  /// Returns whether the round was measured.
  bool run_round(int launches) {
    const bool measure = timer.is_idle() && timer.is_due();
    timer.start(measure);
    launch(launches);
    timer.stop();
    return measure;
  }

  void catch_up() {
    device.synchronize(stream.get());
    REQUIRE(timer.is_idle());
  }

  FakeDevice device;
  FakeDevice::Owned<CUstream_st> stream = device.make_stream();
  KernelTimer::Seconds seconds;
  KernelTimer timer{device, stream.get(), seconds};
};

TEST_CASE("a timer tells the time that a round runs from the time that it waits") {
  TimerRig rig(1);
  const bool runs_first = GENERATE(false, true);
  rig.timer.start(/*measure=*/true);
  if (runs_first) {
    rig.launch(1);
    rig.timer.pause();
  }
  rig.launch(10);
  rig.timer.resume();
  rig.launch(2);
  rig.timer.stop();
  rig.catch_up();
  CHECK(rig.seconds.running == (runs_first ? 3 : 2));
  CHECK(rig.seconds.waiting == 10);
}

TEST_CASE("brief rounds are seldom measured, and all are counted") {
  const auto [seconds, expected] = GENERATE(std::pair(1e-5, 4), std::pair(1e-3, 100));
  TimerRig rig(seconds);
  int measured = 0;
  for (int round = 0; round < 100; ++round) {
    measured += rig.run_round(1) ? 1 : 0;
    rig.catch_up();
  }
  CHECK(measured == expected);
  CHECK(std::abs(rig.seconds.running - (100 * seconds)) < 1e-9);
}

TEST_CASE("a round that starts before the last is over counts as the last one measured") {
  TimerRig rig(1);
  rig.run_round(1);
  rig.catch_up();
  rig.device.pause(rig.stream.get(), true);
  CHECK(rig.run_round(10));
  CHECK_FALSE(rig.run_round(100));
  rig.device.pause(rig.stream.get(), false);
  rig.catch_up();
  CHECK(rig.seconds.running == 1 + 10 + 1);
}

}  // namespace
}  // namespace test
