// What a loader must put up with from the program around it, and what it may leave behind there.

#include <malloc.h>

#include <fstream>

#include "base/system/clock.hpp"
#include "base/text/text.hpp"
#include "tests/loader/recovery/rig.hpp"
#include "tests/loader/recovery/target.hpp"
#include "tests/support/gpu.hpp"
#include "workers/pool/process.hpp"

namespace {

namespace st = stoker;
using test::On;
using test::Rig;

/// Throws unless a use is refused as one in a forked child should be.
template <class Use>
void expect_refusal(const std::string& what, Use use) {
  std::string message = "it was allowed";
  try {
    use();
  } catch (const st::Error& error) {
    message = error.what();
  }
  for (const char* const words : {"this is a forked child", "make a new loader in the child"}) {
    if (message.find(words) != std::string::npos) continue;
    throw std::runtime_error(fmt::format("{}: {}", what, message));
  }
}

struct Holdings {
  std::size_t children = test::children_of(::getpid()).size();
  std::size_t descriptors = test::numbers_in("/proc/self/fd").size();
  std::size_t threads = test::numbers_in("/proc/self/task").size();
  std::size_t heap_bytes = ::mallinfo2().uordblks;
  std::size_t resident_kib = std::stoul(test::status_of(::getpid(), "VmRSS"));
  int mappings = 0;
  int segments = 0;

  Holdings() {
    std::ifstream maps("/proc/self/maps");
    for (std::string line; std::getline(maps, line); ++mappings) {
      if (line.find("memfd:stoker") != std::string::npos) ++segments;
    }
  }
};

/// For a loader with two workers and every buffer held. A sanitizer's allocator is not fork-safe.
void wait_until_resting(const Rig& rig) {
  test::wait_until("the loader rests", [&] {
    return rig.orders().starts == 2 && test::state_of(test::thread_named("stoker-loader")) == 'S';
  });
}

/// Makes that many loaders, or as many as there is time for.
void abandon_loaders(On device, int loaders, double seconds) {
  const Rig rig;
  const auto abandon = [&](int count) {
    const st::Stopwatch clock;
    int number = 0;
    for (; number < count && clock.seconds() < seconds; ++number) {
      const test::Target target(device, static_cast<unsigned>(number));
      {
        st::Batch kept;  // It outlives its loader.
        st::Loader loader = target.open(rig.pipeline(), Rig::options(number % 3));
        if (number % 5 != 0) kept = std::move(*loader.epoch(number % 2, target.stream()).begin());
      }
      if (target.live_allocations() > 0 || target.faults() > 0) FAIL("GPU memory of " << number);
    }
    // A thread is still listed for a moment after it has been joined. The driver's own threads
    // can have the name of the one that started them.
    if (device == On::cuda) {
      test::let_pass(0.2);
    } else {
      test::wait_until("the threads end", [] { return test::thread_named("stoker-loader") == 0; });
    }
    return number;
  };
  abandon(30);  // The C library keeps stacks and arenas for reuse.
  const Holdings before;
  const int made = abandon(loaders);
  const Holdings after;

  if (made < loaders) test::report_skip(fmt::format("there was time for only {} loaders", made));
  CHECK(after.children == 0);
  CHECK(after.segments == 0);
  CHECK(after.descriptors == before.descriptors);
  CHECK(after.threads == before.threads);
  if (test::kSanitized) return;  // It holds freed memory back, and has a leak check of its own.
  // The driver has caches, and the fake device's memory is the C library's.
  const std::size_t leeway = device == On::cpu ? 1 : 8;
  CHECK(after.mappings <= before.mappings + (8 * static_cast<int>(leeway)));
  CHECK(after.heap_bytes <= before.heap_bytes + (16'000 * leeway));
  CHECK(after.resident_kib <= before.resident_kib + (4096 * leeway));
}

}  // namespace

TEST_CASE("founding failure 2: a host that has run OpenMP and threads, forked or not, loads") {
  if (std::string_view(OPENMP_HOST).empty()) STOKER_SKIP("the compiler has no OpenMP");
  const std::string how = GENERATE("direct", "forked");
  const Rig rig;
  const st::Pipeline validation = rig.pipeline().shuffle(false);
  st::Loader reference(validation, Rig::options(0));
  std::string expected = "a team of 2, bound to 1\n";
  for (const test::Digests& digests : {rig.calm(), test::digests_of(reference)}) {
    for (const std::size_t digest : digests) expected += fmt::format("{}\n", digest);
  }
  for (int worker = 0; worker < 4; ++worker) {
    expected += fmt::format("blocked 0, ignored 0, stray 0, cores {}\n",
                            test::status_of(::getpid(), "Cpus_allowed_list"));
  }

  std::vector<std::string> environment = st::worker_environment();
  environment.insert(environment.end(), {"OMP_PROC_BIND=true", "OMP_PLACES=threads"});
  st::Process host(OPENMP_HOST,
                   {rig.folder().write("training.json", rig.pipeline().to_json()),
                    rig.folder().write("validation.json", validation.to_json()), how,
                    rig.folder().write("report", "")},
                   environment, {});
  REQUIRE(host.wait(test::kPatienceSeconds));
  CHECK(host.end().text == "exited with status 0");
  CHECK(rig.folder().read("report") == expected);
}

TEST_CASE("founding failure 3: a forked child is refused its parent's loader, and harms nothing") {
  const Rig rig;
  const test::Digests calm = rig.calm();
  st::Options options = Rig::options(2);
  options.prefetch = 1;
  auto loader = std::make_unique<st::Loader>(rig.pipeline(), options);
  auto epoch = std::make_unique<st::Epoch>(loader->epoch(0));
  st::Batch first = std::move(*epoch->begin());
  test::Digests digests = {0, test::digest_of(*epoch->begin())};
  wait_until_resting(rig);

  test::Fork child([&] {
    expect_refusal("epoch", [&] { std::ignore = loader->epoch(1); });
    expect_refusal("state", [&] { std::ignore = loader->state(); });
    expect_refusal("stats", [&] { std::ignore = loader->stats(); });
    expect_refusal("the range", [&] { epoch->begin(); });
    expect_refusal("a tensor", [&] { first["image"]; });
    expect_refusal("the index", [&] { std::ignore = first.index(); });
    first = {};
    epoch.reset();
    loader.reset();
    st::Loader own(rig.pipeline(), options);
    return test::digests_of(own) == calm ? "well" : "its own loader gave wrong batches";
  });
  CHECK(child.result() == "well");

  digests[0] = test::digest_of(first);
  for (const st::Batch& batch : *epoch) digests.push_back(test::digest_of(batch));
  CHECK(digests == calm);
  CHECK(loader->stats().worker_restarts == 0);
}

TEST_CASE("a forked child keeps no ring, index or socket of its parent's loader") {
  const Rig rig;
  const auto held = [] {
    std::string names;
    for (const int fd : test::numbers_in("/proc/self/fd")) {
      std::error_code closed;
      const std::string name =
          std::filesystem::read_symlink(fmt::format("/proc/self/fd/{}", fd), closed);
      if (name.starts_with("/memfd:") || name.starts_with("socket:")) names += name + "\n";
    }
    return names;
  };
  const std::string before = held();
  st::Options options = Rig::options(2);
  options.prefetch = 0;
  st::Loader loader(rig.pipeline(), options);
  st::Epoch epoch = loader.epoch(0);
  epoch.begin();
  wait_until_resting(rig);
  REQUIRE_THAT(held(), ContainsSubstring("stoker-ring") && ContainsSubstring("stoker-index"));
  CHECK(test::Fork(held).result() == before);
}

TEST_CASE("1,000 loaders abandoned in the middle of an epoch leave nothing behind") {
  abandon_loaders(On::cpu, test::kSanitized ? 100 : 1000, test::kPatienceSeconds);
}

TEST_CASE("loaders abandoned on the fake device leave nothing behind") {
  abandon_loaders(On::fake, test::kSanitized ? 30 : 100, test::kPatienceSeconds);
}

TEST_CASE("1,000 loaders abandoned on a GPU leave nothing behind", "[gpu][unsanitized]") {
  STOKER_REQUIRE_GPU();
  abandon_loaders(On::cuda, 1000, 8);
}
