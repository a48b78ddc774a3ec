// Kills and stops workers at random while a loop runs, and compares every batch with a calm run's.

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <future>
#include <map>
#include <random>

#include "core/parse.hpp"
#include "tests/recovery/rig.hpp"
#include "tests/support/catch.hpp"

namespace {

namespace st = stoker;

constexpr int kStages = static_cast<int>(st::Stage::published) + 1;
constexpr int kPrefetch = 3;

enum class Harm : std::uint8_t { kill, pause, freeze };

struct Event {
  std::optional<st::Stage> stage;  ///< None for a signal from outside, at whatever moment.
  Harm harm;
};

int setting(const char* name, int otherwise) {
  const char* const text = std::getenv(name);
  return text == nullptr ? otherwise : st::parse_number<int>(text).value();
}

/// Shuffled decks, each of which has every harm at every stage, and three times from outside.
std::vector<Event> deal(std::size_t count, std::mt19937& random) {
  std::vector<Event> deck;
  for (int place = 0; place < kStages + 3; ++place) {
    const auto stage =
        place < kStages ? std::optional(static_cast<st::Stage>(place)) : std::nullopt;
    for (const Harm harm : {Harm::kill, Harm::pause, Harm::freeze}) deck.push_back({stage, harm});
  }
  count = std::max(count, deck.size());
  std::vector<Event> events;
  while (events.size() < count) {
    std::ranges::shuffle(deck, random);
    events.insert(events.end(), deck.begin(), deck.end());
  }
  events.resize(count);
  return events;
}

class Chaos {
 public:
  Chaos(const test::Rig& rig, const std::atomic<int>& batches, unsigned seed)
      : rig_(rig), batches_(batches), random_(seed) {}

  void run(std::size_t count) {
    for (const Event& event : deal(count, random_)) {
      strike(event);
      // Deaths come two at a time. More could all land on one sample, which would be blamed.
      if (doomed_.size() == 2) let_recover();
    }
    let_recover();
  }

  std::map<st::Stage, int> deaths_at;
  int deaths = 0;

 private:
  void strike(const Event& event) {
    const int signal = event.harm == Harm::kill ? SIGKILL : SIGSTOP;
    pid_t victim = 0;
    if (event.stage) {
      rig_.set_trap(*event.stage, signal, static_cast<int>(random_() % 6));
      victim = rig_.wait_for_victim();
    } else {
      victim = any_worker();
      test::signal_child(::getpid(), victim, signal);
    }
    if (event.harm == Harm::pause) {
      test::wait_until("a worker stops", [&] {
        const char state = test::state_of(victim);
        return state == 'T' || state == 0;
      });
      test::let_pass(1e-3 * static_cast<double>(random_() % 20));
      test::signal_child(::getpid(), victim, SIGCONT);
      return;
    }
    doomed_.push_back(victim);
    ++deaths;
    if (event.stage) ++deaths_at[*event.stage];
  }

  pid_t any_worker() {
    std::vector<pid_t> workers;
    test::wait_until("a worker is left", [&] {
      workers = test::workers_of(::getpid());
      for (const pid_t pid : doomed_) std::erase(workers, pid);
      return !workers.empty();
    });
    return workers[random_() % workers.size()];
  }

  void let_recover() {
    for (const pid_t pid : std::exchange(doomed_, {})) {
      test::wait_until("a worker is replaced", [&] { return test::state_of(pid) == 0; });
    }
    const int enough = batches_ + kPrefetch + 2;
    test::wait_until("batches flow again", [&] { return batches_ >= enough; });
  }

  const test::Rig& rig_;
  const std::atomic<int>& batches_;
  std::mt19937 random_;
  std::vector<pid_t> doomed_;
};

}  // namespace

TEST_CASE("random kills and stops at every stage of a write change no byte", "[chaos]") {
  // A slot holds 20 images of the first size, and a third of one of the second.
  const int size = GENERATE(32, 250);
  const int seed = setting("STOKER_CHAOS_SEED", 1);
  CAPTURE(size, seed);
  const test::Rig rig(size);
  const std::vector<test::Digests> calm = {rig.calm(0), rig.calm(1), rig.calm(2)};
  st::Options options = test::Rig::options(3, /*timeout=*/0.25);
  options.prefetch = kPrefetch;

  std::atomic<int> batches = 0;
  Chaos chaos(rig, batches, static_cast<unsigned>(seed + size));
  std::future<void> running;
  const auto over = [&] {
    return running.valid() &&
           running.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
  };
  options.interrupt = over;  // It gives up if batches stop coming.
  st::Loader loader(rig.pipeline(), options);
  running = std::async(std::launch::async,
                       [&] { chaos.run(st::to_size(setting("STOKER_CHAOS_EVENTS", 60) / 2)); });

  // Going back to the first epoch cancels the work that is in flight.
  int wrong = 0;
  try {
    for (std::size_t epoch = 0; !over(); epoch = (epoch + 1) % calm.size()) {
      test::Digests digests;
      for (const st::Batch& batch : loader.epoch(static_cast<std::int64_t>(epoch))) {
        digests.push_back(test::digest_of(batch));
        ++batches;
      }
      if (digests != calm[epoch]) ++wrong;
    }
  } catch (const st::Interrupted&) {
    REQUIRE(over());
  }
  running.get();

  CAPTURE(batches.load());
  CHECK(wrong == 0);
  CHECK(chaos.deaths_at.size() == kStages);
  CHECK(loader.stats().worker_restarts >= chaos.deaths);
}
