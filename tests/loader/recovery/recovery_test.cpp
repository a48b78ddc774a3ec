#include <algorithm>
#include <csignal>

#include "base/system/clock.hpp"
#include "tests/loader/recovery/rig.hpp"
#include "tests/support/catch.hpp"

namespace {

namespace st = stoker;
using test::Rig;

class IgnoredSigchld {
 public:
  IgnoredSigchld() : before_(std::signal(SIGCHLD, SIG_IGN)) {}
  IgnoredSigchld(const IgnoredSigchld&) = delete;
  IgnoredSigchld& operator=(const IgnoredSigchld&) = delete;
  ~IgnoredSigchld() { std::signal(SIGCHLD, before_); }

 private:
  void (*before_)(int);
};

std::string start_error(const Rig& rig, const st::Options& options) {
  return test::message_of<st::WorkerError>(
      [&] { const st::Loader loader(rig.pipeline(), options); });
}

}  // namespace

TEST_CASE("every kill costs under 0.2 s") {
  const Rig rig;
  const test::Digests calm = rig.calm();
  // With one worker and no prefetch, nothing hides the cost.
  st::Options options = Rig::options(1);
  options.prefetch = 0;
  st::Loader loader(rig.pipeline(), options);
  const auto worst_of_an_epoch = [&] {
    const std::int64_t restarts = loader.stats().worker_restarts;
    test::Digests digests;
    double worst = 0;
    st::Stopwatch since_batch;
    for (const st::Batch& batch : loader.epoch(0)) {
      if (!digests.empty()) worst = std::max(worst, since_batch.seconds());
      digests.push_back(test::digest_of(batch));
      if (digests.size() < calm.size()) rig.set_trap(st::Stage::record_added, SIGKILL, 3);
      since_batch.lap();
    }
    CHECK(digests == calm);
    CHECK(loader.stats().worker_restarts - restarts == std::ssize(calm) - 1);
    return worst;
  };
  constexpr double kLimit = test::kSanitized ? 2 : 0.2;  // A sanitizer slows a worker's start.
  // A busy machine can hold up any process for that long, but not in every epoch.
  double worst = worst_of_an_epoch();
  for (int retry = 0; retry < 30 && worst >= kLimit; ++retry) worst = worst_of_an_epoch();
  CHECK(worst < kLimit);
}

TEST_CASE("a hung worker is replaced, after the timeout and not before") {
  const Rig rig;
  rig.set_trap(st::Stage::sample_begun, SIGSTOP, 20);
  const st::Stopwatch clock;
  st::Loader loader(rig.pipeline(), Rig::options(2, 0.5));
  const test::Digests digests = test::digests_of(loader);
  CHECK(clock.seconds() >= 0.5);
  CHECK(digests == rig.calm());
  CHECK(test::state_of(rig.wait_for_victim()) == 0);
}

TEST_CASE("a sample that takes down three fresh workers raises in its batch's turn") {
  const auto [signal, policy, cause] = GENERATE(table<int, st::OnError, std::string>(
      {{SIGSEGV, st::OnError::raise, "SIGSEGV"},
       {SIGSEGV, st::OnError::replace, "SIGSEGV"},
       {SIGKILL, st::OnError::mask, "SIGKILL"},
       {SIGSTOP, st::OnError::raise, "no progress within the timeout of 0.3 s"}}));
  const Rig rig;
  // It is in the fifth batch, too far from the next epoch for that to be prefetched up to it.
  rig.orders().deadly_sample = (4 * Rig::kBatchSize) + 2;
  rig.orders().deadly_signal = signal;
  st::Options options = Rig::options(2, signal == SIGSTOP ? 0.3 : 120);
  options.prefetch = 2;
  st::Loader loader(rig.pipeline().shuffle(false).on_error(policy), options);

  st::Epoch epoch = loader.epoch(0);
  std::vector<std::int64_t> steps;
  const auto loop = [&] {
    for (const st::Batch& batch : epoch) steps.push_back(batch.step());
  };
  const std::string message = test::message_of<st::WorkerError>(loop);
  CHECK_THAT(message, ContainsSubstring("class1/26.jpg") && ContainsSubstring(cause));
  CHECK(steps.size() == 4);
  CHECK(rig.orders().fresh_deaths == 3);
  loop();
  CHECK(steps == std::vector<std::int64_t>{0, 1, 2, 3, 5, 6, 7, 8, 9, 10});
}

TEST_CASE("an idle worker can be ended from outside any number of times") {
  const Rig rig;
  st::Options options = Rig::options(1);
  options.prefetch = 0;
  st::Loader loader(rig.pipeline(), options);
  // While the only batch is held, the worker has nothing to do.
  st::Epoch epoch = loader.epoch(0);
  st::Batch held = std::move(*epoch.begin());
  for (int kills = 1; kills <= 4; ++kills) {
    test::signal_child(::getpid(), test::workers_of(::getpid()).at(0), SIGTERM);
    test::wait_until("another worker starts", [&] {
      return rig.orders().starts > kills && !test::workers_of(::getpid()).empty();
    });
  }
  held = {};
  CHECK(test::digests_of(loader) == rig.calm());
}

TEST_CASE("a consumer slower than the timeout restarts nobody") {
  const Rig rig(250);
  st::Loader loader(rig.pipeline(), Rig::options(2, 1));
  for (const st::Batch& batch : loader.epoch(0)) {
    if (batch.step() == 1) test::let_pass(1.7);
  }
  CHECK(loader.stats().worker_restarts == 0);
}

TEST_CASE("a job suspended for longer than the timeout restarts nobody") {
  const Rig rig;
  const test::Digests calm = rig.calm();
  rig.set_trap(st::Stage::sample_begun, SIGSTOP, 20);
  test::Fork job([&] {
    st::Loader loader(rig.pipeline(), Rig::options(1, 2));
    if (test::digests_of(loader) != calm) return std::string("wrong batches");
    return std::to_string(loader.stats().worker_restarts) + " restarts";
  });
  // The loader gets to look at its silent worker both before and after.
  const pid_t worker = rig.wait_for_victim();
  test::let_pass(0.6);
  ::kill(job.pid(), SIGSTOP);
  test::let_pass(2);
  ::kill(job.pid(), SIGCONT);
  test::let_pass(0.1);
  test::signal_child(job.pid(), worker, SIGCONT);
  CHECK(job.result() == "0 restarts");
}

TEST_CASE("workers that cannot start give an error, not a respawn loop") {
  const auto [start, words] = GENERATE(
      table<test::Start, std::string>({{test::Start::exits, "exited with status 3"},
                                       {test::Start::exits_once_ready, "exited with status 3"},
                                       {test::Start::silent, "made no progress"},
                                       {test::Start::other_version, "is of \"Stoker 0.0.0\""}}));
  const Rig rig;
  rig.orders().start = start;
  CHECK_THAT(start_error(rig, Rig::options(2, start == test::Start::silent ? 0.1 : 120)),
             ContainsSubstring(words) && ContainsSubstring("probed_worker"));
  CHECK(rig.orders().starts <= 2 * 3);
  CHECK(test::children_of(::getpid()).empty());
}

TEST_CASE("a listing that hangs is given up on after three timeouts, and names the data") {
  const Rig rig;
  rig.orders().folders_hang = true;
  CHECK_THAT(start_error(rig, Rig::options(1, 0.2)),
             ContainsSubstring("hanging before they have listed the image_folder " +
                               rig.folder().path().string()) &&
                 ContainsSubstring("no progress within the timeout of 0.2 s"));
  CHECK(rig.orders().starts == 3);
}

TEST_CASE("a missing worker program is named") {
  const Rig rig;
  st::Options options = Rig::options(2);
  options.worker_program = rig.folder().path() / "absent";
  CHECK_THAT(start_error(rig, options), ContainsSubstring("absent: No such file"));
}

TEST_CASE("workers are replaced in a host that ignores SIGCHLD") {
  const Rig rig;
  const IgnoredSigchld ignored;
  rig.set_trap(st::Stage::record_added, SIGSEGV, 20);
  st::Loader loader(rig.pipeline(), Rig::options(2));
  CHECK(test::digests_of(loader) == rig.calm());
  CHECK(loader.stats().worker_restarts == 1);
}

TEST_CASE("replacements that keep dying end an idle loader, though their cause is unknown") {
  const Rig rig;
  const IgnoredSigchld ignored;
  st::Options options = Rig::options(1);
  options.prefetch = 0;
  st::Loader loader(rig.pipeline(), options);
  st::Epoch epoch = loader.epoch(0);
  epoch.begin();

  rig.orders().start = test::Start::exits_once_ready;
  test::signal_child(::getpid(), test::workers_of(::getpid()).at(0), SIGKILL);
  test::wait_until("the loader's thread gives up",
                   [] { return test::thread_named("stoker-loader") == 0; });
  CHECK_THROWS_WITH(epoch.begin(), ContainsSubstring("workers keep dying"));
}
