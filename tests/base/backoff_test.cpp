#include "base/system/backoff.hpp"

#include <vector>

#include "tests/support/catch.hpp"

namespace {

/// Fails one sample's reads until it is given up on, and returns the pauses. `now` moves on.
std::vector<double> pauses_for_a_sample(stoker::Backoff& backoff, double& now) {
  std::vector<double> pauses;
  while (const auto pause = backoff.pause_after(pauses.empty(), now)) {
    now += pauses.emplace_back(*pause);
  }
  return pauses;
}

}  // namespace

TEST_CASE("pauses grow, and add up to the timeout") {
  stoker::Backoff backoff(120);
  double now = 1000;
  const std::vector<double> pauses = pauses_for_a_sample(backoff, now);
  CHECK(now == 1120);
  CHECK(pauses.front() < 0.1);
  CHECK(std::is_sorted(pauses.begin(), pauses.end() - 1));
  CHECK(pauses.size() < 40);
}

TEST_CASE("an outage is waited for once, however many samples it fails") {
  stoker::Backoff backoff(120);
  double now = 0;
  pauses_for_a_sample(backoff, now);
  for (int sample = 0; sample < 1000; ++sample) {
    now += 1;
    REQUIRE(pauses_for_a_sample(backoff, now).empty());
  }
  now += 120;
  CHECK_FALSE(pauses_for_a_sample(backoff, now).empty());
}

TEST_CASE("faults that pass use up none of a later one's time") {
  stoker::Backoff backoff(1);
  for (int sample = 0; sample < 100; ++sample) {
    REQUIRE(backoff.pause_after(/*first_try=*/true, sample));
    REQUIRE(backoff.pause_after(/*first_try=*/false, sample + 0.9));
  }
}
