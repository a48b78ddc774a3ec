#include <algorithm>
#include <set>

#include "data/storage/remote/pacing.hpp"
#include "loader/assembly/forecaster.hpp"
#include "pipeline/order/fixed_batcher.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/sampler.hpp"
#include "workers/pool/forecast_queue.hpp"

namespace stoker {
namespace {

/// Opens the batches of a shuffled epoch one by one, and keeps what is forecast.
struct ForecastRun {
  static constexpr std::int64_t kSamples = 2000;
  static constexpr std::int64_t kBatch = 10;
  static constexpr std::int64_t kRowBytes = 1000;

  explicit ForecastRun(bool is_remote)
      : forecaster(order, {.buffers = 3, .is_remote = is_remote}) {}

  /// Returns whether all its samples had been forecast before.
  bool open_batch(std::uint64_t room) {
    const Step step = order.batcher->step(cursor);
    cursor = step.next;
    Task task;
    for (const Place place : step.places) task.rows.push_back({order.sampler.at(place), place});
    const bool was_known = std::ranges::all_of(
        task.rows, [&](const TaskRow& row) { return forecast.contains(row.index); });
    for (const auto& round : forecaster.follow(cursor, {&task, 1}, room)) {
      forecast.insert(round.begin(), round.end());
    }
    forecaster.on_rows(kBatch, {.read_bytes = kBatch * kRowBytes});
    return was_known;
  }

  Order order{sampler_of(kSamples, true, 0),
              std::make_shared<FixedBatcher>(FixedBatcher::Settings{kSamples, kBatch}),
              {}};
  Forecaster forecaster;
  Cursor cursor;
  std::multiset<std::int64_t> forecast;
};

TEST_CASE("each sample is forecast once, before its batch opens and within the room") {
  const std::int64_t rows_of_room = GENERATE(40, 300, 100'000);
  ForecastRun run(true);
  for (std::int64_t step = 0; step < 200; ++step) {
    const bool was_known = run.open_batch(to_size(rows_of_room * ForecastRun::kRowBytes));
    const std::int64_t opened = (step + 1) * ForecastRun::kBatch;
    CHECK(was_known == (step > 1));
    CHECK(std::ssize(run.forecast) - opened <=
          std::min(rows_of_room, 4 * opened) + ForecastRun::kBatch);
  }
  CHECK(std::ssize(run.forecast) == ForecastRun::kSamples);
  CHECK(std::ranges::adjacent_find(run.forecast) == run.forecast.end());

  // Nobody may ever ask for the next epoch, whose first batches the loader opens by itself.
  for (int step = 0; step < 3; ++step) run.open_batch(UINT32_MAX);
  CHECK(std::ssize(run.forecast) == ForecastRun::kSamples + (3 * ForecastRun::kBatch));
}

TEST_CASE("the first batch is forecast together with the rest of its window, if that fits") {
  const bool fits = GENERATE(false, true);
  ForecastRun run(true);
  run.order.sampler =
      Sampler({.subset = std::make_shared<const Subset>(SubsetSpec(), ForecastRun::kSamples),
               .shuffle = true,
               .block = 25,
               .window = 4});
  run.open_batch(fits ? 1 << 30 : 1 << 20);
  CHECK(run.forecast.size() == (fits ? 100 : 10));
  for (int step = 1; step < 200; ++step) run.open_batch(1 << 30);
  CHECK(std::ssize(run.forecast) == ForecastRun::kSamples);
  CHECK(std::ranges::adjacent_find(run.forecast) == run.forecast.end());
}

TEST_CASE("forecasts begin with a request, and rest once there are none") {
  ForecastRun run(false);
  CHECK_FALSE(run.forecaster.is_active());
  run.forecaster.on_rows(1, {.traffic = {.requests = 1}});
  CHECK(run.forecaster.is_active());
  run.forecaster.on_rows(1'000'000, {});
  CHECK_FALSE(run.forecaster.is_active());
}

TEST_CASE("a run of samples is forecast to one worker") {
  std::vector<std::int64_t> samples;
  samples.reserve(200);
  for (std::int64_t i = 0; i < 200; ++i) samples.push_back((i % 4 * 1000) + (i / 4));
  ForecastQueue queue;
  queue.add(samples);
  Task task;
  queue.attach_to(task, 16);
  CHECK((task.forecast.size() == 50 && task.forecast.back() == 49));
  queue.restart(7);
  queue.attach_to(task, 16);
  CHECK((task.forecast.empty() && task.forecast_since == 7));
}

TEST_CASE(
    "a server that is slow for everyone gets few hedges, and one that complains fewer requests") {
  Pacing pacing;
  for (int i = 0; i < 100; ++i) pacing.on_answer(1000, 0.1, 0.1);
  CHECK(pacing.window() == 64);
  CHECK_FALSE(pacing.hedges(1000, 0.3));
  int hedges = 0;
  for (int i = 0; i < 1000; ++i) {
    hedges += pacing.hedges(1000, 60) ? 1 : 0;
    pacing.on_answer(1000, 0.1, 0.1);
  }
  CHECK((hedges > 50 && hedges < 70));
  for (const double now : {1.0, 1.01, 1.02, 2.0}) pacing.on_throttle(now);
  CHECK(pacing.window() == 16);
  CHECK(Pacing::pause_after(3, 0) == 2 * Pacing::pause_after(2, 0));
  CHECK(Pacing::pause_after(1000, 0.99) < 7);
}

}  // namespace
}  // namespace stoker
