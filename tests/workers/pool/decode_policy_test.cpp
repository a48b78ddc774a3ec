#include "workers/pool/decode_policy.hpp"

#include <cmath>

#include "tests/support/catch.hpp"

namespace stoker {
namespace {

/// The slack of a loader with five buffers, whose loop's stream has finished all that it was given.
double slack_with(SlackMeter& meter, int complete, int held = 0) {
  return meter.update(5 - complete, held, [](int /*buffer*/) { return false; });
}

/// A loop of 20 ms a step, and five buffers that the GPU would refill at once.
class SteadyLoop {
 public:
  /// The share of the steps in which workers decode, if they have that fraction of its speed.
  double decoding_share(double speed, int steps) {
    int decoding = 0;
    for (int step = 0; step < steps; ++step) {
      meter_.on_drop(step % 5, now_ += 0.02);
      const bool decodes = slack_with(meter_, static_cast<int>(std::floor(--complete_))) > 0;
      complete_ = decodes ? std::min(5.0, complete_ + speed) : 5;
      decoding += decodes ? 1 : 0;
    }
    return static_cast<double>(decoding) / steps;
  }

 private:
  SlackMeter meter_{5};
  double now_ = 0;
  double complete_ = 5;
};

TEST_CASE("slack is the time that the complete batches last") {
  SlackMeter meter(5);
  CHECK(slack_with(meter, 2) == 0);
  for (int step = 0; step < 100; ++step) meter.on_drop(step % 5, step * 0.1);
  CHECK(std::abs(slack_with(meter, 3) - 0.2) < 1e-3);
  CHECK(std::abs(slack_with(meter, 5) - 0.4) < 1e-3);
}

TEST_CASE("workers decode only if they keep up with the loop, or nearly") {
  CHECK(SteadyLoop().decoding_share(1.1, 1000) == 1);
  CHECK(SteadyLoop().decoding_share(0.98, 1000) > 0.8);
  CHECK(SteadyLoop().decoding_share(0.5, 1000) < 0.03);
}

TEST_CASE("workers that fell behind take over again once they can") {
  SteadyLoop loop;
  loop.decoding_share(0.5, 5000);
  loop.decoding_share(1.1, 300);
  CHECK(loop.decoding_share(1.1, 100) == 1);

  loop.decoding_share(0, 3);  // One stall costs a short pause.
  const double share = loop.decoding_share(1.1, 100);
  CHECK(share > 0.9);
  CHECK(share < 1);
}

TEST_CASE("a seek ends a pause") {
  SlackMeter meter(5);
  CHECK(slack_with(meter, 5) > 0);
  CHECK(slack_with(meter, 0) == 0);
  CHECK(slack_with(meter, 5) == 0);
  meter.on_seek();
  CHECK(slack_with(meter, 0) == 0);
  CHECK(slack_with(meter, 5) > 0);
}

TEST_CASE("batches that the loop holds do not pass for time to spare") {
  SlackMeter meter(5);
  CHECK(slack_with(meter, 5, /*held=*/4) == 0);
  CHECK(slack_with(meter, 5, /*held=*/1) == slack_with(meter, 5));
  CHECK(slack_with(meter, 5, /*held=*/1) > 0);
}

TEST_CASE("dropped batches count until the loop's stream has finished with them") {
  SlackMeter meter(5);
  for (int buffer = 0; buffer < 3; ++buffer) meter.on_drop(buffer, buffer * 0.02);
  CHECK(meter.update(5, 0, [](int /*buffer*/) { return true; }) > 0);
  CHECK(meter.needs_polling());
  CHECK(meter.update(5, 0, [](int buffer) { return buffer > 0; }) == 0);
  CHECK(slack_with(meter, 0) == 0);
  CHECK_FALSE(meter.needs_polling());
}

TEST_CASE("only the automatic mode has slack") {
  CHECK(SlackMeter::for_mode(DecodeMode::automatic, 5));
  CHECK_FALSE(SlackMeter::for_mode(DecodeMode::gpu, 5));
}

TEST_CASE("without a spare core the GPU decodes, however much slack there is") {
  DecodePolicy policy({.spare = 0});
  policy.set_slack(60);
  CHECK(policy.choose(Handoff::packed).handoff == Handoff::packed);
  CHECK(policy.most_workers(Handoff::packed) == 1);
}

TEST_CASE("workers decode costly images if a row takes at most a quarter of the slack") {
  DecodePolicy policy({});
  CHECK(policy.choose(Handoff::packed).handoff == Handoff::packed);
  policy.on_progress(Handoff::packed_if_cheap, 0.1, 10);
  policy.set_slack(0.041);
  CHECK(policy.choose(Handoff::packed).handoff == Handoff::packed_if_cheap);
  policy.set_slack(0.039);
  CHECK(policy.choose(Handoff::packed).handoff == Handoff::packed);
  CHECK(policy.choose(Handoff::decoded).handoff == Handoff::decoded);
}

}  // namespace
}  // namespace stoker
