#include "pipeline/order/fixed_batcher.hpp"

#include <deque>
#include <vector>

#include "tests/support/catch.hpp"

namespace stoker {
namespace {

using Settings = FixedBatcher::Settings;

/// The naive way: queue up each epoch's places, and deal them from the front.
class Model {
 public:
  explicit Model(std::int64_t positions) : positions_(positions) { open(); }

  [[nodiscard]] Cursor cursor() const { return {epoch_, step_, positions_ - std::ssize(queue_)}; }

  [[nodiscard]] bool has_step(const Settings& settings) const {
    const bool takes_tail =
        settings.last_batch != LastBatch::discard && settings.last_batch != LastBatch::rollover;
    return std::ssize(queue_) >= (takes_tail ? 1 : settings.batch_size * settings.world);
  }

  void next_epoch(const Settings& settings) {
    if (settings.last_batch != LastBatch::rollover) queue_.clear();
    ++epoch_;
    step_ = 0;
    open();
  }

  /// The places of each rank.
  std::vector<std::vector<Place>> deal(const Settings& settings) {
    std::vector<std::vector<Place>> hands(static_cast<std::size_t>(settings.world));
    auto most = static_cast<std::size_t>(settings.batch_size * settings.world);
    const auto is_short = [&] {
      const bool uneven =
          settings.last_batch == LastBatch::even && queue_.size() % hands.size() > 0;
      return queue_.size() < most && (settings.last_batch == LastBatch::wrap || uneven);
    };
    for (std::int64_t i = 0; is_short(); ++i) {
      queue_.push_back({epoch_, i % positions_});
    }
    const std::size_t later = queue_.size() - std::min(most, queue_.size());
    if (settings.last_batch == LastBatch::keep && later > 0 && later < hands.size() &&
        queue_.size() >= 2 * hands.size()) {
      most = queue_.size() - (queue_.size() / 2);
    }
    for (std::size_t i = 0; i < std::min(most, queue_.size()); ++i) {
      hands[i % hands.size()].emplace_back();
    }
    for (auto& hand : hands) {
      for (Place& place : hand) {
        place = queue_.front();
        queue_.pop_front();
      }
    }
    ++step_;
    return hands;
  }

 private:
  void open() {
    for (std::int64_t i = 0; i < positions_; ++i) queue_.push_back({epoch_, i});
  }

  std::int64_t positions_;
  std::int64_t epoch_ = 0;
  std::int64_t step_ = 0;
  std::deque<Place> queue_;
};

/// Takes one step on every rank and in the model, skipping empty epochs. False if none is left.
bool step_alike(Settings settings, Model& model) {
  const Cursor unsettled = model.cursor();
  for (int tries = 0; tries < 30 && !model.has_step(settings); ++tries) model.next_epoch(settings);
  const auto settled = FixedBatcher(settings).settle(unsettled);
  REQUIRE(settled.has_value() == model.has_step(settings));
  if (!settled) return false;
  REQUIRE(*settled == model.cursor());

  const auto hands = model.deal(settings);
  if (!model.has_step(settings)) model.next_epoch(settings);
  for (const auto& hand : hands) {
    const Step step = FixedBatcher(settings).step(*settled);
    const std::int64_t rows = settings.last_batch == LastBatch::pad ? settings.batch_size
                              : hand.empty()                        ? 1
                                                                    : std::ssize(hand);
    REQUIRE((step.places == hand && step.padding == rows - std::ssize(hand)));
    REQUIRE((step.at == *settled && step.next == model.cursor()));
    ++settings.rank;
  }
  return true;
}

/// Drains the model's epoch, and returns the steps that took.
std::int64_t finish_epoch(const Settings& settings, Model& model) {
  std::int64_t steps = 0;
  for (; model.has_step(settings); ++steps) model.deal(settings);
  model.next_epoch(settings);
  return steps;
}

LastBatch any_mode() {
  return GENERATE(LastBatch::keep, LastBatch::discard, LastBatch::rollover, LastBatch::pad,
                  LastBatch::wrap, LastBatch::even);
}

TEST_CASE("steps and epoch starts match a naive model") {
  const LastBatch mode = any_mode();
  for (const int positions : {1, 2, 3, 7, 8, 12, 13, 24, 25}) {
    for (int shape = 0; shape < 16; ++shape) {
      const Settings settings{positions, 1 + (shape / 4), mode, 0, 1 + (shape % 4)};
      CAPTURE(mode, positions, settings.batch_size, settings.world);
      Model walked(positions);
      while (walked.cursor().epoch < 5 && step_alike(settings, walked)) {
      }

      const FixedBatcher batcher(settings);
      Model skipped(positions);
      for (int epoch = 0; epoch < 20; ++epoch) {
        const Cursor start = batcher.start(epoch, {});
        REQUIRE(start == skipped.cursor());
        REQUIRE(batcher.steps_left(start) == finish_epoch(settings, skipped));
      }
    }
  }
}

TEST_CASE("a run resumes at any step with another batch size and world size") {
  const LastBatch mode = any_mode();
  for (const int positions : {2, 11, 29}) {
    for (const auto& [batch, world] : {std::pair{1, 1}, {2, 2}, {5, 1}, {4, 5}}) {
      const Settings before{positions, 3, mode, 0, 2};
      const Settings after{positions, batch, mode, 0, world};
      Model saved(positions);
      for (int taken = 1; taken < 12 && step_alike(before, saved); ++taken) {
        CAPTURE(mode, positions, batch, world, taken);
        Model resumed = saved;
        while (resumed.cursor().epoch < saved.cursor().epoch + 3 && step_alike(after, resumed)) {
        }

        Model skipped = saved;
        for (int later = 1; later <= 4; ++later) {
          finish_epoch(after, skipped);
          REQUIRE(FixedBatcher(after).start(saved.cursor().epoch + later, saved.cursor()) ==
                  skipped.cursor());
        }
      }
    }
  }
}

TEST_CASE("with fewer samples than ranks, the idle ranks get one padding row") {
  const Step busy = FixedBatcher({2, 8, LastBatch::keep, 1, 3}).step({});
  const Step idle = FixedBatcher({2, 8, LastBatch::keep, 2, 3}).step({});
  CHECK(busy.places == std::vector<Place>{{0, 1}});
  CHECK(busy.padding == 0);
  CHECK(idle.places.empty());
  CHECK(idle.padding == 1);
}

TEST_CASE("with keep, a batch is mere padding only if there are fewer samples than batches") {
  for (int shape = 0; shape < 25; ++shape) {
    const int world = 1 + (shape % 5);
    for (int positions = 1; positions < 60; ++positions) {
      Settings settings{positions, 1 + (shape / 5), LastBatch::keep, 0, world};
      CAPTURE(positions, settings.batch_size, world);
      std::int64_t batches = 0;
      std::int64_t padding = 0;
      for (; settings.rank < world; ++settings.rank) {
        for (Cursor cursor; cursor.epoch == 0; ++batches) {
          const Step step = FixedBatcher(settings).step(cursor);
          REQUIRE(std::ssize(step.places) <= settings.batch_size);
          padding += step.padding;
          cursor = step.next;
        }
      }
      REQUIRE(padding == std::max<std::int64_t>(0, batches - positions));
    }
  }
}

TEST_CASE("a state from before a last step that is short of rows still resumes") {
  const Cursor saved{0, 5, 100};
  CHECK(FixedBatcher({101, 10, LastBatch::keep, 0, 2}).step(saved).places ==
        std::vector<Place>{{0, 100}});
  CHECK(FixedBatcher({101, 10, LastBatch::keep, 1, 2}).step(saved).padding == 1);
}

TEST_CASE("going back to an earlier epoch forgets a resumed carry") {
  const FixedBatcher batcher({10, 4, LastBatch::rollover, 0, 1});
  const Cursor known{5, 0, -3};
  CHECK(batcher.start(5, known) == known);
  CHECK(batcher.start(3, known) == Cursor{3, 0, -2});
  CHECK(batcher.start(5, {5, 1, 1}) == Cursor{5, 0, -2});
}

TEST_CASE("the carry of a late epoch of a huge source does not overflow") {
  // 10^15 is 6 modulo 7, and 2^31 - 1 is 1.
  const FixedBatcher batcher({1'000'000'000'000'000, 7, LastBatch::rollover, 0, 1});
  CHECK(batcher.start(kMaxEpoch, {}).position == -6);
}

}  // namespace
}  // namespace stoker
