#include "stoker/stats.hpp"

#include "tests/support/catch.hpp"

namespace stoker {
namespace {

/// Ten seconds in which the loop mostly waited for four workers, who have 40 s between them.
Stats run(double read_seconds, double decode_seconds) {
  return {.batches = 100,
          .samples = 25'600,
          .seconds = 10,
          .wait_seconds = 9.5,
          .workers = 4,
          .read_seconds = read_seconds,
          .decode_seconds = decode_seconds,
          .transfer = Transfer::pinned};
}

TEST_CASE("before the first batch, nothing is known") {
  CHECK(Stats().bottleneck() == Bottleneck::unknown);
  CHECK(Stats().samples_per_second() == 0);
  CHECK_THAT(Stats().summary(), ContainsSubstring("No batch"));
}

TEST_CASE("busy workers are limited by what takes most of their time") {
  CHECK(run(4, 36).bottleneck() == Bottleneck::decoding);
  CHECK_THAT(run(4, 36).summary(), ContainsSubstring("Limited by decoding: it took 90%"));
  CHECK_THAT(run(1, 9).summary(), ContainsSubstring("busy only 25% of the time"));
  CHECK(run(30, 10).bottleneck() == Bottleneck::storage);
  CHECK_THAT(run(30, 10).summary(), ContainsSubstring("storage: reading files took 75%"));
  Stats cached = run(30, 10);
  cached.worker_cpu_seconds = 39;
  CHECK_THAT(cached.summary(), ContainsSubstring("out of the page cache took 75%"));

  Stats on_the_cpu = run(15, 10);
  on_the_cpu.transform_seconds = 15;
  CHECK(on_the_cpu.bottleneck() == Bottleneck::decoding);

  Stats in_process = run(1, 8.5);
  in_process.workers = 0;
  CHECK(in_process.bottleneck() == Bottleneck::decoding);
}

TEST_CASE("idle workers are limited by what they wait for") {
  Stats stats = run(1, 9);
  SECTION("a slow loop") {
    stats.wait_seconds = 0.1;
    CHECK(stats.bottleneck() == Bottleneck::consumer);
    CHECK_THAT(stats.summary(), ContainsSubstring("workers busy 25% of the time"));
  }
  SECTION("a loop that only queues slow GPU work") {
    stats.stream_wait_seconds = 9;
    CHECK(stats.bottleneck() == Bottleneck::consumer);
  }
  SECTION("copies, with the rings full") {
    stats.ring_wait_seconds = 25;
    CHECK(stats.bottleneck() == Bottleneck::gpu);
  }
  SECTION("kernels") {
    stats.gpu_seconds = 9;
    CHECK(stats.bottleneck() == Bottleneck::gpu);
    CHECK_THAT(stats.summary(), ContainsSubstring("Limited by the GPU"));
  }
  SECTION("kernels that take longer than the loader's thread") {
    stats.collate_seconds = 4;
    stats.gpu_seconds = 9;
    CHECK(stats.bottleneck() == Bottleneck::gpu);
  }
  SECTION("the loader's thread") {
    stats.transfer = Transfer::host;
    stats.ring_wait_seconds = 25;
    stats.collate_seconds = 9;
    CHECK(stats.bottleneck() == Bottleneck::collation);
    CHECK_THAT(stats.summary(), ContainsSubstring("took 90% of the loader thread's time"));
  }
}

TEST_CASE("a later stretch is judged by itself") {
  Stats cold = run(38, 2);
  cold.ring_bytes = 64;
  Stats later = run(38 + 4, 2 + 36);
  later.batches = 400;
  later.samples = 102'400;
  later.seconds = 20;
  later.wait_seconds = 19;
  later.ring_bytes = 64;
  const Stats warm = later.since(cold);
  CHECK(later.bottleneck() == Bottleneck::storage);
  CHECK(warm.bottleneck() == Bottleneck::decoding);
  CHECK(warm.samples_per_second() == 7680);
  CHECK(warm.workers == 4);
  CHECK(warm.ring_bytes == 64);
}

TEST_CASE("slow reads are blamed on the network, or on a cache that is full or slow") {
  Stats stats = run(30, 10);
  stats.network_wait_seconds = 25;
  stats.downloaded_bytes = stats.read_bytes = 1 << 30;
  stats.requests = 10'000;
  CHECK(stats.bottleneck() == Bottleneck::network);
  CHECK(stats.summary().find("a block shuffle with a window") != std::string::npos);
  stats.cache_refused_bytes = 1 << 29;
  CHECK(stats.bottleneck() == Bottleneck::cache);
  CHECK(stats.summary().find("no room for 512.0 MiB") != std::string::npos);
  stats.network_wait_seconds = 0;
  stats.cache_hit_bytes = stats.read_bytes;
  CHECK(stats.summary().find("a faster disk (STOKER_CACHE_DIR)") != std::string::npos);
  CHECK(stats.since(stats).downloaded_bytes == 0);
}

}  // namespace
}  // namespace stoker
