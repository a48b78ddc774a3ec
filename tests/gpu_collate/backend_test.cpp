// The GPU back end on the fake device.

#include <thread>

#include "tests/gpu_collate/fake_rig.hpp"
#include "tests/gpu_collate/jpeg_fixtures.hpp"
#include "tests/support/catch.hpp"

namespace test {
namespace {

TEST_CASE("the GPU back end gives the CPU's bytes, from pinned rings and through staging") {
  const Samples samples(7);
  const bool pins = GENERATE(true, false);
  const auto jpeg = GENERATE(st::DecodeMode::workers, st::DecodeMode::gpu);
  for (const auto& [name, pipeline] : every_path(samples)) {
    INFO(name);
    FakeRig rig(pipeline, {.workers = 2, .decode = jpeg, .memory = 2 << 20, .gpu_memory = 64 << 20},
                {.pins = pins});
    CHECK(rig.loader->stats().transfer == (pins ? st::Transfer::pinned : st::Transfer::staged));
    CHECK(load(*rig.loader, 0, 1, rig.stream.get()) == load_on_cpu(pipeline));
    rig.finish();
    CHECK(rig.device->faults() == 0);
    CHECK(rig.device->live_allocations() == 0);
  }
}

TEST_CASE("the GPU back end augments to the CPU's bytes, whoever decodes") {
  const Samples samples(7);
  const auto jpeg = GENERATE(st::DecodeMode::workers, st::DecodeMode::gpu);
  auto pipelines = every_augmentation(samples);
  pipelines.emplace_back("more images than canvases", more_images_than_canvases(samples));
  for (const auto& [name, pipeline] : pipelines) {
    INFO(name);
    FakeRig rig(pipeline,
                {.workers = 2, .decode = jpeg, .memory = 2 << 20, .gpu_memory = 96 << 20});
    CHECK(load(*rig.loader, 0, 3, rig.stream.get()) == load_on_cpu(pipeline, 3));
    CHECK(rig.loader->stats().gpu_bytes <= 96 << 20);
    rig.finish();
    CHECK(rig.device->faults() == 0);
  }
}

TEST_CASE("every event wait is needed, and together they are enough") {
  // This rank's last batch of each epoch is one padding row, which only a move writes.
  const Samples samples(12);
  // The GPU rejects this one, whose scan ends early.
  std::vector<std::uint8_t> damaged = encode({.extent = {64, 64}});
  damaged.erase(damaged.end() - 1500, damaged.end() - 2);
  samples.write("damaged/1.jpg", damaged);
  const st::Pipeline pipeline = samples.recipe(8).batch(2);
  st::Options options{.workers = 1, .shard = {1, 2}, .prefetch = 2, .memory = 1 << 20};
  constexpr int epochs = 12;
  constexpr unsigned seeds = 12;
  const std::vector<Seen> expected = load_on_cpu(pipeline, epochs, options.shard);

  std::set<std::string> sites;
  const auto is_right = [&](unsigned seed, const std::string& disabled) {
    options.decode = seed % 2 == 0 ? st::DecodeMode::workers : st::DecodeMode::gpu;
    FakeRig rig(pipeline, options, {.seed = seed, .disabled = disabled});
    const bool same = rig.run(epochs) == expected;
    if (disabled.empty()) sites.merge(rig.device->sites());
    return same && rig.device->faults() == 0;
  };
  for (unsigned seed = 0; seed < seeds; ++seed) REQUIRE(is_right(seed, ""));
  CHECK(sites.size() == 8);
  for (const std::string& site : sites) {
    INFO("without the wait at " << site);
    unsigned seed = 0;
    while (seed < 10 * seeds && is_right(seed, site)) ++seed;
    CHECK(seed < 10 * seeds);
  }
}

TEST_CASE("the caller does not wait for its own stream, and no batch is overwritten under it") {
  const Samples samples(12);
  const st::Pipeline pipeline = samples.recipe().batch(2);
  FakeRig rig(pipeline, {.workers = 1,
                         .decode = GENERATE(st::DecodeMode::workers, st::DecodeMode::gpu),
                         .prefetch = 3});
  rig.device->pause(rig.stream.get(), true);
  for (const st::Batch& batch : rig.epoch(0)) {
    rig.consume(batch);
    if (batch.step() == 4) rig.device->pause(rig.stream.get(), false);
  }
  CHECK(rig.finish() == load_on_cpu(pipeline));
}

TEST_CASE("while a batch is ready, no kernel is left waiting for the caller's stream") {
  const Samples samples(12);
  const st::Pipeline pipeline = samples.recipe().batch(1);
  // Nothing shows that the second batch is ready, so it is given more and more time.
  const auto holds_back = [&](std::chrono::milliseconds patience) {
    FakeRig rig(pipeline, {.workers = 1, .decode = st::DecodeMode::workers, .prefetch = 1});
    rig.device->pause(rig.stream.get(), true);
    std::optional<st::Batch> first = std::move(*rig.epoch(0).begin());
    rig.consume(*first);
    std::this_thread::sleep_for(patience);
    const st::Stats before = rig.loader->stats();
    first.reset();
    while (rig.loader->stats().read_bytes == before.read_bytes) std::this_thread::yield();
    const bool was_held = rig.loader->stats().kernel_launches == before.kernel_launches;
    rig.device->pause(rig.stream.get(), false);
    while (rig.loader->stats().kernel_launches == before.kernel_launches) std::this_thread::yield();
    rig.finish();
    return was_held;
  };
  using namespace std::chrono_literals;
  CHECK((holds_back(50ms) || holds_back(500ms) || holds_back(5s)));
}

TEST_CASE("a recorded stream sees whole batches, and none is overwritten under it") {
  const Samples samples(24);
  const st::Pipeline pipeline = samples.recipe(8).batch(2);
  const std::vector<Seen> expected = load_on_cpu(pipeline);
  const auto is_right = [&](unsigned seed, bool records) {
    FakeRig rig(pipeline, {.workers = 1, .decode = st::DecodeMode::workers, .prefetch = 2},
                {.seed = seed});
    const auto side = rig.device->make_stream();
    for (const st::Batch& batch : rig.epoch(0)) {
      // It catches up at every third batch, so the loader asks for buffers that are still read.
      const bool lags = batch.step() % 3 != 2;
      rig.device->pause(side.get(), lags);
      if (records) batch.record_stream(side.get());
      rig.consume(batch, side.get());
      if (!lags) rig.device->synchronize(side.get());
    }
    return rig.finish() == expected && rig.device->faults() == 0;
  };
  for (unsigned seed = 0; seed < 6; ++seed) CHECK(is_right(seed, true));
  unsigned seed = 0;
  while (seed < 100 && is_right(seed, false)) ++seed;
  CHECK(seed < 100);
}

TEST_CASE("a recorded stream that lags does not hold up the batch's own") {
  const Samples samples(4);
  const st::Pipeline pipeline = samples.recipe(8).batch(4);
  FakeRig rig(pipeline, {.workers = 1, .prefetch = 1});
  const auto side = rig.device->make_stream();
  {
    const st::Batch batch = std::move(*rig.epoch(0).begin());
    rig.device->pause(side.get(), true);
    batch.record_stream(side.get());
    rig.consume(batch, side.get());
  }
  const auto after = rig.device->make_event(false);
  rig.device->record(after.get(), rig.stream.get());
  rig.device->synchronize(after.get());
  CHECK(rig.device->done(after.get(), {}));
  rig.device->pause(side.get(), false);
  rig.device->synchronize(side.get());
  CHECK(rig.finish() == load_on_cpu(pipeline));
}

TEST_CASE("leaving epochs early leaves nothing behind in the scratch pool") {
  const Samples samples(30);
  const st::Pipeline pipeline = samples.recipe(8).batch(10);
  const std::vector<Seen> calm = load_on_cpu(pipeline, 20);
  FakeRig rig(pipeline, {.workers = 3}, {.seed = GENERATE(1U, 2U, 3U)});
  std::vector<Seen> expected;
  for (int number = 0; number < 20; ++number) {
    rig.consume(*rig.epoch(number).begin());
    expected.push_back(calm[static_cast<std::size_t>(number) * 3]);
  }
  CHECK(rig.finish() == expected);
  CHECK(rig.device->faults() == 0);
}

TEST_CASE("a batch larger than the scratch pool goes through it in parts, with no allocation") {
  const Samples samples(40, 500, /*same_size=*/true);
  const st::Pipeline pipeline =
      samples.source().field("image", st::DecodeImage{}, st::Resize{{20, 20}}).batch(40);
  FakeRig rig(pipeline, {.workers = 2, .prefetch = 1, .memory = 8 << 20, .gpu_memory = 44 << 20});
  const int allocations = rig.device->allocations();
  for (const st::Batch& batch : rig.epoch(0)) rig.consume(batch);
  CHECK(rig.loader->stats().kernel_launches > 2);
  CHECK(rig.loader->stats().gpu_bytes <= 44 << 20);
  CHECK(rig.finish() == load_on_cpu(pipeline));
  CHECK(rig.device->allocations() == allocations);
}

TEST_CASE("no memory is allocated after the start, epoch after epoch") {
  const Samples samples(6);
  FakeRig rig(samples.modern_recipe(8).batch(2), {.workers = 1, .decode = st::DecodeMode::gpu});
  const int allocations = rig.device->allocations();
  rig.run(20);
  CHECK(rig.device->allocations() == allocations);
}

TEST_CASE("the modern recipe takes the same launches for any batch size") {
  const Samples samples(70, 16, /*same_size=*/true);
  const st::Pipeline pipeline = samples.modern_recipe(8).batch(GENERATE(2, 70));
  FakeRig rig(pipeline, {.workers = 1, .decode = st::DecodeMode::workers, .prefetch = 1});
  CHECK(load(*rig.loader, 0, 1, rig.stream.get()) == load_on_cpu(pipeline));

  // Tables, the pass, the effects, the labels' copy and two mixes. Some batches are made ahead.
  const st::Stats stats = rig.loader->stats();
  CHECK(stats.kernel_launches > 0);
  CHECK(stats.kernel_launches <= 6 * (stats.batches + 3));
}

TEST_CASE(
    "scratch memory grows with a batch of photos, but not of small images, nor past a budget") {
  const Samples samples(1, 8);
  const auto scratch_mib = [&](int size, std::size_t rows, std::optional<std::size_t> budget = {}) {
    const FakeRig rig(
        samples.source()
            .field("image", st::DecodeImage{}, st::CenterCrop{size})
            .batch(static_cast<std::int64_t>(rows)),
        {.workers = 0, .decode = st::DecodeMode::gpu, .prefetch = 1, .gpu_memory = budget});
    return (rig.loader->stats().gpu_bytes -
            (2 * rows * static_cast<std::size_t>(size * size * 3))) >>
           20;
  };
  CHECK(scratch_mib(128, 64) == 512);
  CHECK(scratch_mib(128, 512) == 1024);
  CHECK(scratch_mib(32, 4096) == 512);
  CHECK(scratch_mib(128, 512, 148 << 20) == 100);
}

TEST_CASE("more moves than a sub-batch holds wait for the next, even while epochs are left") {
  const Samples samples(0);
  st::Pipeline pipeline = samples.array("24000, 3", 72000).batch(12000);
  for (const char* name : {"a", "b", "c", "d"})
    pipeline = pipeline.field({name, "x", {st::Concat{}}});
  const std::vector<Seen> calm = load_on_cpu(pipeline);
  FakeRig rig(pipeline, {.workers = 1, .prefetch = 2, .gpu_memory = 200 << 20}, {.seed = 1});
  for (int number = 0; number < 3; ++number) rig.consume(*rig.epoch(number).begin());
  CHECK(rig.run(1) == std::vector{calm[0], calm[0], calm[0], calm[0], calm[1]});
  CHECK(rig.device->faults() == 0);
}

TEST_CASE("many small batches, which share their launches, are each ready when handed over") {
  const Samples samples(0);
  const st::Pipeline pipeline = samples.array("600, 5", 3000).field("x", st::Pad{}).batch(30);
  FakeRig rig(pipeline, {.workers = 4}, {.seed = GENERATE(1U, 2U, 3U)});
  CHECK(rig.run(3) == load_on_cpu(pipeline, 3));
  CHECK(rig.device->faults() == 0);
}

TEST_CASE("rows whose lengths are listed take only the memory that the longest could need") {
  const Samples samples(0);
  const st::Pipeline pipeline = samples.array("8, 99", 792).field("x", st::Pad{}).batch(4);
  FakeRig padded(pipeline, {.workers = 1});
  const FakeRig stacked(samples.array("9, 99", 891).field("x").batch(4), {.workers = 1});
  CHECK(padded.loader->stats().gpu_bytes < stacked.loader->stats().gpu_bytes + 65536);
  CHECK(padded.run(1) == load_on_cpu(pipeline));
}

TEST_CASE("with exif, only the JPEGs that need turning are kept from the GPU's decoder") {
  const Samples samples(3);
  for (const int orientation : {1, 6}) {
    // An APP1 segment with one tag, 0x112, in big-endian order.
    std::string exif(
        "\xff\xe1\0\x22"
        "Exif\0\0MM\0*\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0",
        29);
    exif += static_cast<char>(orientation) + std::string(6, '\0');
    samples.write("exif/" + std::to_string(orientation) + ".jpg",
                  samples.read("class0/1000.jpg").insert(2, exif));
  }
  const st::Pipeline pipeline =
      samples.source().field("image", st::DecodeImage{.exif = true}, st::CenterCrop{24}).batch(5);
  FakeRig rig(pipeline, {.workers = 1, .decode = st::DecodeMode::gpu});
  CHECK(load(*rig.loader, 0, 1, rig.stream.get()) == load_on_cpu(pipeline));
  CHECK(rig.loader->stats().gpu_images == 4);
}

TEST_CASE("a batch that cannot fit names the option") {
  const Samples samples(2);
  const st::Options tight{.workers = 1, .memory = 1 << 20, .gpu_memory = 48 << 20};
  CHECK_THAT(message_of<st::PipelineError>([&] { FakeRig(samples.recipe(224).batch(256), tight); }),
             ContainsSubstring("gpu_memory: 48.0 MiB cannot hold 5 batches of 73.5 MiB"));
  FakeRig rig(samples.source().field("image", st::DecodeImage{}, st::Resize{1500}), tight);
  CHECK_THAT(message_of<st::SampleError>([&] { rig.run(1); }),
             ContainsSubstring("1000.jpg") && ContainsSubstring("gpu_memory"));
}

TEST_CASE("a stream is not touched while it is captured, and its batches come back afterwards") {
  const Samples samples(8);
  const st::Pipeline pipeline = samples.recipe();
  FakeRig rig(pipeline, {.workers = 1, .prefetch = 1});
  for (const st::Batch& batch : rig.epoch(0)) {
    rig.device->capture(rig.stream.get(), false);
    rig.consume(batch);
    rig.device->capture(rig.stream.get(), batch.step() % 2 == 0);
  }
  CHECK(rig.finish() == load_on_cpu(pipeline));
  CHECK(rig.device->faults() == 0);
}

}  // namespace
}  // namespace test
