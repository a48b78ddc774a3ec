#include "loader/session/slack.hpp"

#include <cmath>

#include "tests/support/catch.hpp"

namespace stoker {
namespace {

/// A loop of 20 ms a step, and five buffers that the GPU would refill at once.
class SteadyLoop {
 public:
  /// The share of the steps in which workers decode, if they have that fraction of its speed.
  double decoding_share(double speed, int steps) {
    int decoding = 0;
    for (int step = 0; step < steps; ++step) {
      slack_.on_drop(now_ += 0.02);
      const bool decodes = slack_.update(static_cast<int>(std::floor(--complete_))) > 0;
      complete_ = decodes ? std::min(5.0, complete_ + speed) : 5;
      decoding += decodes ? 1 : 0;
    }
    return static_cast<double>(decoding) / steps;
  }

 private:
  Slack slack_{5};
  double now_ = 0;
  double complete_ = 5;
};

TEST_CASE("slack is the time that the batches in hand last") {
  Slack slack(5);
  CHECK(slack.update(2) == 0);
  for (int step = 0; step < 100; ++step) slack.on_drop(step * 0.1);
  CHECK(std::abs(slack.update(3) - 0.2) < 1e-3);
  CHECK(std::abs(slack.update(5) - 0.4) < 1e-3);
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

  loop.decoding_share(0, 3);  // One stall costs a short rest.
  const double share = loop.decoding_share(1.1, 100);
  CHECK(share > 0.9);
  CHECK(share < 1);
}

TEST_CASE("a seek ends a rest") {
  Slack slack(5);
  CHECK(slack.update(5) > 0);
  CHECK(slack.update(0) == 0);
  CHECK(slack.update(5) == 0);
  slack.on_seek();
  CHECK(slack.update(0) == 0);
  CHECK(slack.update(5) > 0);
}

}  // namespace
}  // namespace stoker
