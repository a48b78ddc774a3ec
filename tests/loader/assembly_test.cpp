#include <algorithm>
#include <cstring>
#include <random>

#include "loader/assembly/open_batch.hpp"
#include "loader/session/choose_gpu.hpp"
#include "loader/session/settings.hpp"
#include "pipeline/order/fixed_batcher.hpp"
#include "stoker/errors.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/sampler.hpp"

namespace stoker {
namespace {

using test::message_of;

/// Four samples, decoded and resized to 8 x 8.
struct Fixture {
  static std::vector<std::uint8_t> list() {
    IndexBuilder builder;
    builder.begin_group("a/");
    for (const char* name : {"0", "1", "2", "3"}) builder.add(name, 0);
    return builder.finish({{{"image"}}, {"a"}, "root/", {}});
  }

  static Record finished(std::uint32_t row, std::uint32_t begin, std::uint32_t bytes) {
    return {
        .row = row, .bytes = bytes, .begin = begin, .total = 192, .shape = Shape::of({8, 8, 3})};
  }

  [[nodiscard]] CheckedRecord checked(const Record& record) const {
    return validate(record, slot, plan, Handoff::decoded);
  }

  std::vector<Piece> send(OpenBatch& batch, const Record& record) const {
    std::vector<Piece> pieces;
    batch.take(checked(record), pieces);
    return pieces;
  }

  std::vector<std::uint8_t> listed = list();
  Index index{listed};
  Plan plan =
      compile(spec_of(Pipeline(ImageFolder{"x"}).field("image", DecodeImage{}, Resize{{8, 8}})),
              index.catalog().schema);
  std::vector<std::uint8_t> slot = std::vector<std::uint8_t>(4096, 'x');
  Step step = FixedBatcher({4, 4}).step({});
  AssemblyRules rules{plan, index, sampler_of(4, false, 0), OnError::raise, 1 << 20, ""};
};

TEST_CASE_METHOD(Fixture, "rows that come again, cut in other places, are placed once") {
  std::mt19937 random(GENERATE(range(0U, 20U)));
  OpenBatch batch(rules, step, 0);
  std::vector<int> writes(std::size_t{4} * 192);
  while (!batch.complete()) {
    const auto row = static_cast<std::uint32_t>(random() % 4);
    for (std::uint32_t begin = 0; begin < 192 && random() % 4 != 0;) {
      const auto bytes = static_cast<std::uint32_t>(1 + (random() % (192 - begin)));
      for (const Piece& piece : send(batch, finished(row, begin, bytes))) {
        REQUIRE(piece.destination - piece.source == (row * 192) + begin);
        for (std::size_t i = 0; i < piece.bytes; ++i) ++writes.at(piece.destination + i);
      }
      begin += bytes;
    }
  }
  CHECK(std::ranges::count(writes, 1) == std::ssize(writes));
  CHECK(batch.close().failure == nullptr);
}

TEST_CASE_METHOD(Fixture, "of several faults, the lowest row's is raised, whichever came first") {
  OpenBatch batch(rules, step, 0);
  for (const std::uint32_t row : {3U, 1U, 2U}) {
    send(batch, {.row = row, .kind = Record::Kind::bad, .bytes = 3});
  }
  send(batch, finished(0, 0, 192));
  REQUIRE(batch.complete());
  CHECK_THAT(message_of<SampleError>([&] { std::rethrow_exception(batch.close().failure); }),
             ContainsSubstring("root/a/1: xxx"));
}

TEST_CASE_METHOD(Fixture, "a lost row fails its batch without a wait for the others") {
  OpenBatch batch(rules, step, 0);
  batch.lose(batch.take_requests().at(2), "it hangs");
  REQUIRE(batch.complete());
  CHECK(send(batch, finished(0, 0, 192)).empty());
  CHECK(message_of<WorkerError>([&] { std::rethrow_exception(batch.close().failure); }) ==
        "root/a/2: it hangs");
}

TEST_CASE_METHOD(Fixture, "a fault of storage is raised whatever on_error says") {
  rules.on_error = GENERATE(OnError::replace, OnError::mask);
  OpenBatch batch(rules, step, 0);
  send(batch, {.row = 0, .kind = Record::Kind::unreadable});
  for (const std::uint32_t row : {1U, 2U, 3U}) send(batch, finished(row, 0, 192));
  REQUIRE(batch.complete());
  CHECK(batch.close().failure != nullptr);
}

TEST_CASE_METHOD(Fixture, "a record that passes validation reads and writes only its own memory") {
  Geometry geometry;
  draw(plan.fields[0].image.value(), 1000, {30, 20}, {}, geometry);
  const StepsLeft steps{geometry.passes().back(), Rect::whole({30, 20})};
  Record good = finished(0, 0, 30 * 20 * 3);
  good.kind = Record::Kind::decoded;
  good.total = good.bytes;
  std::memcpy(good.steps_left.data(), &steps, sizeof steps);
  REQUIRE(checked(good).steps);

  std::mt19937 random(GENERATE(1U, 2U));
  int refused = 0;
  for (int trial = 0; trial < 20000; ++trial) {
    std::array<std::uint32_t, sizeof(Record) / 4> words{};
    std::memcpy(words.data(), &good, sizeof good);
    for (auto n = 1 + (random() % 2); n > 0; --n) {
      auto& word = words[random() % words.size()];
      word = static_cast<std::uint32_t>(random() % 2 == 0 ? random() : word + (random() % 9) - 4);
    }
    try {
      const CheckedRecord result = checked(std::bit_cast<Record>(words));
      if (!result.steps) continue;
      const Pass pass = result.steps->pass;
      const Rect held = result.steps->held;
      const Rect read = input_of(pass, output_of(pass));
      const bool inside = pass.x.out == 8 && pass.y.out == 8 && held.x.covers(read.x) &&
                          held.y.covers(read.y) &&
                          result.record.offset + ImageView{nullptr, held, 3}.bytes() <= slot.size();
      REQUIRE(inside);
    } catch (const WorkerError&) {
      ++refused;
    }
  }
  CHECK(refused > 10000);
}

TEST_CASE("many workers get more batches to fill only while those are small") {
  Resources machine;
  machine.memory_bytes = std::size_t{64} << 30;
  const Settings settings({.workers = 64}, machine);
  for (const bool on_gpu : {false, true}) {
    CHECK(settings.buffers(1, 300'000, on_gpu) == 131);
    CHECK(settings.buffers(256, std::size_t{74} << 20, on_gpu) == 6);
    CHECK(settings.buffers(4, std::size_t{192} << 20, on_gpu) == 5);
  }
}

TEST_CASE("a memory budget above the cgroup's limit is refused, with both numbers") {
  Resources machine;
  machine.memory_bytes = std::size_t{64} << 30;
  machine.cgroup.memory_bytes = std::size_t{512} << 20;
  CHECK_THAT(
      message_of<PipelineError>([&] { Settings({.workers = 2, .memory = 1 << 30}, machine); }),
      ContainsSubstring("1.0 GiB") && ContainsSubstring("cgroup's limit of 512.0 MiB"));
  CHECK_THROWS_AS(Settings({.workers = 33}, machine), PipelineError);
  CHECK_NOTHROW(Settings({.workers = 2}, machine));
}

TEST_CASE("founding failure 4: the GPU is chosen among those visible, or they are listed") {
  const gpu::Visible two{{{0, "A", "GPU-a"}, {1, "B", "GPU-b"}}, ""};
  const gpu::Visible none{{}, "no driver"};
  CHECK(choose_gpu({}, two, std::nullopt) == 0);
  CHECK(choose_gpu({}, two, 1) == 1);
  CHECK(choose_gpu({.shard = {7, 8, 3}}, two, 0) == 1);
  CHECK(choose_gpu({.device = "cuda:0", .shard = {7, 8, 3}}, two, 1) == 0);
  CHECK(choose_gpu({}, none, std::nullopt) == std::nullopt);
  CHECK_THAT(
      message_of<DeviceError>([&] { choose_gpu({.device = "cuda:2"}, two, 0); }),
      ContainsSubstring("cuda:2 is not there; visible: cuda:0 (A, GPU-a), cuda:1 (B, GPU-b)"));
  CHECK_THAT(message_of<DeviceError>([&] { choose_gpu({.device = "cuda"}, none, 0); }),
             ContainsSubstring("no driver"));
}

}  // namespace
}  // namespace stoker
