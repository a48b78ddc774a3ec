// Rings that are written over while clients read them.

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>

#include <atomic>
#include <csignal>
#include <fstream>
#include <future>
#include <nlohmann/json.hpp>

#include "shm/circular_log.hpp"
#include "shm/segment.hpp"
#include "stoker/daemon.hpp"
#include "tests/loader/recovery/processes.hpp"
#include "tests/loader/recovery/target.hpp"
#include "tests/loader/samples.hpp"
#include "tests/support/catch.hpp"
#include "workers/pool/process.hpp"

namespace {

namespace st = stoker;

/// A daemon with one ring, of the least size.
class SmallDaemon {
 public:
  explicit SmallDaemon(const std::filesystem::path& socket)
      : process_(STOKERD, {"--socket", socket, "--workers", "1", "--memory", "1MiB"},
                 st::worker_environment(), {}) {
    test::wait_until("the daemon listens", [&] { return std::filesystem::exists(socket); });
  }

  [[nodiscard]] st::Segment ring() const {
    const std::string folder = "/proc/" + std::to_string(process_.pid()) + "/fd/";
    for (const auto& link : std::filesystem::directory_iterator(folder)) {
      std::error_code closed;
      if (!std::filesystem::read_symlink(link, closed).native().starts_with("/memfd:stoker-ring"))
        continue;
      st::Descriptor fd(::open(link.path().c_str(), O_RDONLY | O_CLOEXEC));
      if (fd) return {std::move(fd), st::Segment::Access::read};
    }
    throw std::runtime_error("the daemon has no ring");
  }

 private:
  st::Process process_;
};

/// Holds the thread that reads the one ring in this process, as it comes to its nth page.
class Tripwire {
 public:
  explicit Tripwire(int pages) {
    std::ifstream maps("/proc/self/maps");
    std::string line;
    while (std::getline(maps, line) && line.find("/memfd:stoker-ring") == std::string::npos) {
    }
    std::size_t dash = 0;
    log_ = std::stoull(line, &dash, 16) + page_;
    bytes_ = std::stoull(line.substr(dash + 1), nullptr, 16) - log_;
    pages_left = pages;
    struct sigaction action{};
    action.sa_flags = SA_SIGINFO;
    action.sa_sigaction = [](int /*signal*/, siginfo_t* fault, void* /*context*/) {
      if (--pages_left == 0) holds = true;
      while (holds) ::poll(nullptr, 0, 1);
      protect(reinterpret_cast<std::uintptr_t>(fault->si_addr) / page_ * page_, page_, PROT_READ);
    };
    ::sigaction(SIGSEGV, &action, &before_);
    protect(log_, bytes_, PROT_NONE);
  }
  Tripwire(const Tripwire&) = delete;
  Tripwire& operator=(const Tripwire&) = delete;
  ~Tripwire() { ::sigaction(SIGSEGV, &before_, nullptr); }

  static inline std::atomic<bool> holds = false;

 private:
  static void protect(std::uintptr_t at, std::size_t bytes, int access) {
    ::mprotect(reinterpret_cast<void*>(at), bytes, access);  // NOLINT(performance-no-int-to-ptr)
  }

  static inline const auto page_ = static_cast<std::size_t>(::sysconf(_SC_PAGESIZE));
  static inline std::atomic<int> pages_left = 0;
  std::uintptr_t log_ = 0;
  std::size_t bytes_ = 0;
  struct sigaction before_{};
};

/// The field "file" and the errors of each batch, in the epochs before this.
std::vector<std::string> host_text(st::Loader& loader, int end) {
  std::vector<std::string> all;
  for (int epoch = 0; epoch < end; ++epoch) {
    for (const st::Batch& batch : loader.epoch(epoch)) {
      all.insert(all.end(), batch.bytes("file").begin(), batch.bytes("file").end());
      for (const st::BadSample& bad : batch.errors()) all.push_back(bad.message);
    }
  }
  return all;
}

}  // namespace

TEST_CASE("records, error text and host bytes that are overwritten as they are read come again") {
  const test::Samples samples(9, 200);
  const bool has_bad = GENERATE(false, true);
  if (has_bad) samples.write("class0/1002.jpg", std::string_view("no picture"));
  if (has_bad) samples.write("class0/1001.jpg", samples.read("class0/1000.jpg"));
  const st::Pipeline pipeline =
      samples.source()
          .field(st::Field{"file", "image", {}})
          .field("image", st::DecodeImage{}, st::RandomResizedCrop{.size = 96})
          .on_error(st::OnError::mask)
          .batch(2);
  const st::Options options{.device = "cpu", .prefetch = 0, .daemon = samples.path() / "socket"};
  const SmallDaemon daemon(options.daemon);
  st::Loader held(pipeline, options);
  test::wait_until("a batch is loaded", [&] { return held.stats().first_batch_seconds > 0; });

  // The second batch begins with the bad file. Its slot's records are read first, and then its
  // text.
  const Tripwire tripwire(GENERATE(1, 2, 3));
  auto seen = std::async(std::launch::async, [&] {
    st::Loader ends_before_the_tripwire = std::move(held);
    return host_text(ends_before_the_tripwire, 1);
  });
  test::wait_until("the reader is held", [&] {
    return Tripwire::holds || seen.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
  });
  st::Loader other(pipeline, options);
  host_text(other, 9);
  const auto status = nlohmann::json::parse(st::daemon_status(options.daemon));
  Tripwire::holds = false;
  CHECK(status["slots_taken_back"] > 0);
  const std::vector<std::string> text = seen.get();
  st::Loader local(pipeline, {.workers = 0, .device = "cpu"});
  CHECK((text == host_text(local, 1)));
}

TEST_CASE("a batch whose slots were overwritten as they were copied is loaded again") {
  constexpr int kEpochs = 6;
  const test::Samples samples(40, 100);
  const st::Pipeline pipeline = samples.recipe(64).batch(4);
  st::Options options{.decode = GENERATE(st::DecodeMode::workers, st::DecodeMode::gpu),
                      .daemon = samples.path() / "socket"};
  const SmallDaemon daemon(options.daemon);
  const auto status = [&] { return nlohmann::json::parse(st::daemon_status(options.daemon)); };

  // The copies of these batches are queued, and do not run until the ring has gone round.
  const test::Target target(test::On::fake);
  st::Loader held = target.open(pipeline, options);
  const std::int64_t copied = held.stats().copied_bytes;
  target.stall(true);
  st::Epoch epoch = held.epoch(1, target.stream());
  test::wait_until("a copy is queued", [&] {
    return held.stats().copied_bytes > copied &&
           status()["pipelines"][0]["clients"][0]["state"] == "stalled";
  });

  options.device = "cpu";
  st::Loader other(pipeline, options);
  const std::vector<test::Seen> expected = test::load_on_cpu(pipeline, kEpochs);
  CHECK(test::load(other, 0, kEpochs) == expected);
  // How many epochs fill the log depends on how the rows fell into slots.
  test::wait_until("a slot is taken back", [&, further = kEpochs]() mutable {
    if (status()["slots_taken_back"] > 0) return true;
    test::load(other, further, further + 1);
    ++further;
    return false;
  });

  target.stall(false);
  std::vector<test::Seen> seen;
  for (const st::Batch& batch : epoch) seen.push_back(test::look_at(batch));
  CHECK(seen == std::vector(expected.begin() + 10, expected.begin() + 20));
  CHECK(target.faults() == 0);
}

TEST_CASE(
    "no byte changes as a log wraps early for a lone client and stops doing so for a second") {
  const test::Samples samples(1);
  // The larger rows are split over two slots.
  const std::size_t row_bytes = GENERATE(50'000U, 200'000U);
  const st::Pipeline pipeline = samples.array("12, " + std::to_string(row_bytes), 12 * row_bytes)
                                    .field("x")
                                    .shuffle()
                                    .batch(3);
  const st::Options options{.daemon = samples.path() / "socket"};
  const SmallDaemon daemon(options.daemon);
  const test::Target target(GENERATE(test::On::cpu, test::On::fake));
  const test::Target cpu(test::On::cpu);
  st::Loader first = target.open(pipeline, options);
  st::Loader local(pipeline, {.workers = 0, .device = "cpu"});
  const st::Segment ring = daemon.ring();
  const auto wraps_early = [&] { return st::LogControl::of(ring.bytes()).wrap_after_slots != 0; };

  int epoch = 0;
  const auto load_next = [&](st::Loader* second = nullptr) {
    const std::vector<test::Seen> expected = test::load(local, epoch, epoch + 1);
    REQUIRE((test::load(first, epoch, epoch + 1, target.stream()) == expected));
    if (second != nullptr) REQUIRE((test::load(*second, epoch, epoch + 1) == expected));
    ++epoch;
  };
  for (int round = 0; round < 3; ++round) {
    test::wait_until("the log wraps early", [&] {
      load_next();
      return wraps_early();
    });
    load_next();
    load_next();
    st::Loader second = cpu.open(pipeline, options);
    load_next(&second);
    load_next(&second);
    CHECK_FALSE(wraps_early());
  }
  CHECK(target.faults() == 0);
}
