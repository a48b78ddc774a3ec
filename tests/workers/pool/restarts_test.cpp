#include "workers/pool/restarts.hpp"

#include "tests/support/catch.hpp"

namespace {

using stoker::Restarts;

constexpr int kNever = 10'000;

/// The seconds for which a worker that owes something can be silent.
double patience(Restarts& restarts, bool ready = true) {
  int looks = 0;
  while (looks < kNever && !restarts.hung(0, ready, true, 7, restarts.period())) ++looks;
  return looks * restarts.period();
}

/// The deaths that it takes for the pool to give up.
int deaths_allowed(Restarts& restarts, const Restarts::Death& death) {
  int deaths = 1;
  while (deaths < kNever && restarts.replace(0, death)) ++deaths;
  return deaths;
}

}  // namespace

TEST_CASE("a silent worker is hung after the timeout, and its replacement starts afresh") {
  Restarts restarts(1, 120);
  CHECK(patience(restarts) == 120);
  REQUIRE(restarts.replace(0, {.ready = true, .had_work = true, .in_sample = true}));
  CHECK(patience(restarts) == 120);
  CHECK(restarts.count() == 1);
}

TEST_CASE("a worker that gets somewhere, is idle or has a full ring is not hung") {
  Restarts restarts(2, 1);
  for (std::uint64_t look = 0; look < 100; ++look) {
    REQUIRE_FALSE(restarts.hung(0, true, /*should_progress=*/false, 7, restarts.period()));
    REQUIRE_FALSE(restarts.hung(1, true, /*should_progress=*/true, look / 4, restarts.period()));
  }
  CHECK(patience(restarts) == 1);
}

TEST_CASE("time in which the job was suspended does not count") {
  Restarts restarts(1, 120);
  REQUIRE_FALSE(restarts.hung(0, true, true, 7, restarts.period()));
  CHECK_FALSE(restarts.hung(0, true, true, 7, 86'400));
  CHECK(patience(restarts) > 119);
}

TEST_CASE("a short timeout still leaves a worker time to start") {
  Restarts restarts(1, 0.01);
  CHECK(patience(restarts, /*ready=*/false) >= 1);
}

TEST_CASE("workers that cannot start are given up on after three tries") {
  Restarts restarts(1, 120);
  CHECK(deaths_allowed(restarts, {.killed = GENERATE(false, true)}) == 3);
}

TEST_CASE("once a worker has started, deaths with nothing done are limited by their cause") {
  Restarts restarts(1, 120);
  restarts.started(0);
  SECTION("crashes") { CHECK(deaths_allowed(restarts, {.ready = true}) == 3); }
  SECTION("hangs, in starting or after") {
    const bool ready = GENERATE(false, true);
    CHECK(deaths_allowed(restarts,
                         {.ready = ready, .had_work = ready, .killed = true, .hung = true}) == 3);
  }
  SECTION("kills") {
    CHECK(deaths_allowed(restarts, {.ready = true, .had_work = true, .killed = true}) == 21);
  }
  SECTION("kills of a listing, which has likely run out of memory") {
    CHECK(deaths_allowed(restarts,
                         {.ready = true, .had_work = true, .killed = true, .listing = true}) == 3);
  }
  SECTION("deaths that may be either") {
    CHECK(deaths_allowed(restarts, {.ready = true, .killed = true, .unexplained = true}) == 21);
  }
  SECTION("kills of idle workers") {
    CHECK(deaths_allowed(restarts, {.ready = true, .killed = true}) == kNever);
  }
  SECTION("deaths that a sample answers for") {
    CHECK(deaths_allowed(restarts, {.ready = true, .had_work = true, .in_sample = true}) == kNever);
  }
}

TEST_CASE("work done between crashes clears the count") {
  Restarts restarts(1, 120);
  for (int crash = 0; crash < 100; ++crash) {
    REQUIRE(restarts.replace(0, {.ready = true, .had_work = true}));
    restarts.delivered(0);
  }
}
