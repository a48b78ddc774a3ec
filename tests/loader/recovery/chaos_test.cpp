// Kills and stops workers at random while a loop runs, and compares every batch with a calm run's.

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <future>
#include <map>
#include <random>

#include "base/text/parse.hpp"
#include "tests/loader/recovery/rig.hpp"
#include "tests/loader/recovery/target.hpp"
#include "tests/support/gpu.hpp"

namespace {

namespace st = stoker;
using test::kStages;
using test::On;

constexpr int kWorkers = 3;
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
    // A place whose workers hang three times with nothing done would be given up on.
    for (std::size_t place = 0; place < kWorkers; ++place) {
      const std::atomic<int>& published = rig_.orders().published.at(place);
      const int before = published;
      test::wait_until("each place works again", [&] { return published > before; });
    }
    const int enough = batches_ + kPrefetch + 2;
    test::wait_until("batches flow again", [&] { return batches_ >= enough; });
  }

  const test::Rig& rig_;
  const std::atomic<int>& batches_;
  std::mt19937 random_;
  std::vector<pid_t> doomed_;
};

/// One of `runs` that share the events, each with a `variant` of its own.
st::Stats survive_chaos(const test::Rig& rig, On device, st::DecodeMode jpeg, int runs,
                        int variant) {
  const int seed = setting("STOKER_CHAOS_SEED", 1);
  CAPTURE(seed, variant);
  const test::Target target(device, static_cast<unsigned>(seed + variant));
  const std::vector<test::Digests> calm = {rig.calm(0), rig.calm(1), rig.calm(2)};
  st::Options options = test::Rig::options(kWorkers, /*timeout=*/test::kSanitized ? 0.75 : 0.25);
  options.prefetch = kPrefetch;
  options.decode = jpeg;

  std::atomic<int> batches = 0;
  Chaos chaos(rig, batches, static_cast<unsigned>(seed + variant));
  std::future<void> running;
  const auto over = [&] {
    return running.valid() &&
           running.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
  };
  options.interrupt = over;  // It gives up if batches stop coming.
  st::Loader loader = target.open(rig.pipeline(), rig.with_items(options));
  running = std::async(std::launch::async,
                       [&] { chaos.run(st::to_size(setting("STOKER_CHAOS_EVENTS", 60) / runs)); });

  // Going back to the first epoch cancels the work that is in flight.
  int wrong = 0;
  try {
    for (std::size_t epoch = 0; !over(); epoch = (epoch + 1) % calm.size()) {
      test::Digests digests;
      for (const st::Batch& batch :
           loader.epoch(static_cast<std::int64_t>(epoch), target.stream())) {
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
  CHECK(target.faults() == 0);
  return loader.stats();
}

void survive_chaos_on_gpu(On device, st::DecodeMode jpeg) {
  const test::Rig rig(32, /*with_large=*/true);
  const st::Stats stats = survive_chaos(rig, device, jpeg, 3, static_cast<int>(jpeg));
  CHECK((stats.gpu_images > 0) == (jpeg != st::DecodeMode::workers));
  if (jpeg == st::DecodeMode::gpu) CHECK(stats.doubted_images > 0);
}

}  // namespace

TEST_CASE("random kills and stops at every stage of a write change no byte", "[chaos]") {
  // A slot holds 20 images of the first size, and a third of one of the second.
  const int size = GENERATE(32, 250);
  survive_chaos(test::Rig(size), On::cpu, st::DecodeMode::workers, 2, size);
}

TEST_CASE("random kills and stops change no byte of a stream", "[chaos][stream]") {
  const test::Rig rig(32, /*with_large=*/false, GENERATE(test::From::lanes, test::From::drawn));
  survive_chaos(rig, On::fake, st::DecodeMode::gpu, 2, 0);
}

TEST_CASE("random kills and stops change no byte on the fake device", "[chaos]") {
  survive_chaos_on_gpu(
      On::fake, GENERATE(st::DecodeMode::workers, st::DecodeMode::gpu, st::DecodeMode::automatic));
}

TEST_CASE("random kills and stops change no byte on a GPU", "[gpu][unsanitized]") {
  STOKER_REQUIRE_GPU();
  survive_chaos_on_gpu(
      On::cuda, GENERATE(st::DecodeMode::workers, st::DecodeMode::gpu, st::DecodeMode::automatic));
}
