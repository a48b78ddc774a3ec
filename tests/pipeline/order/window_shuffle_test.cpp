#include "pipeline/order/window_shuffle.hpp"

#include <algorithm>
#include <numeric>
#include <set>
#include <vector>

#include "pipeline/order/fixed_batcher.hpp"
#include "tests/support/catch.hpp"

namespace stoker {
namespace {

using Numbers = std::vector<std::int64_t>;

Numbers shuffled_by_windows(const WindowedBlockShuffle::Settings& settings, std::uint64_t epoch) {
  const WindowedBlockShuffle shuffle(settings);
  Numbers order;
  for (std::int64_t position = 0; position < settings.size; ++position) {
    order.push_back(shuffle.at(epoch, position));
  }
  return order;
}

/// The blocks that each rank reads in an epoch, summed over the ranks, for each block there is.
double reads_of_each_block(const WindowedBlockShuffle::Settings& settings, int world,
                           int batch_size) {
  const Numbers order = shuffled_by_windows(settings, 1);
  std::set<std::pair<int, std::int64_t>> reads;
  for (int rank = 0; rank < world; ++rank) {
    const FixedBatcher batcher(
        {settings.size, batch_size, LastBatch::keep, rank, world, settings.window});
    for (Cursor at; at.epoch == 0;) {
      const Step step = batcher.step(at);
      for (const Place place : step.places) {
        reads.emplace(rank, order.at(static_cast<std::size_t>(place.position)) / settings.block);
      }
      at = step.next;
    }
  }
  return static_cast<double>(std::ssize(reads) * settings.block) /
         static_cast<double>(settings.size);
}

TEST_CASE("windows give every sample once, whatever is left over") {
  for (const std::int64_t size : {1, 2, 7, 24, 25, 47, 48, 49, 100}) {
    for (const std::int64_t block : {1, 3, 4, 200}) {
      for (const std::int64_t window : {1, 2, 3, 6, 50}) {
        CAPTURE(size, block, window);
        Numbers order = shuffled_by_windows({size, block, window, 5},
                                            static_cast<std::uint64_t>(size + block + window));
        std::ranges::sort(order);
        Numbers all(order.size());
        std::iota(all.begin(), all.end(), 0);
        REQUIRE(order == all);
      }
    }
  }
}

TEST_CASE("a window mixes its own blocks, and each epoch has other windows") {
  std::set<std::set<std::int64_t>> windows;
  for (std::uint64_t epoch = 0; epoch < 3; ++epoch) {
    const Numbers order = shuffled_by_windows({64 * 8 * 6, 64, 8, 0}, epoch);
    for (auto at = order.begin(); at != order.end(); at += 64 * 8) {
      std::set<std::int64_t> blocks;
      std::for_each(at, at + (64 * 8), [&](std::int64_t sample) { blocks.insert(sample / 64); });
      CHECK(blocks.size() == 8);
      windows.insert(blocks);
    }
    int ascending = 0;
    for (std::size_t i = 8; i < order.size(); ++i) ascending += order[i] > order[i - 8] ? 1 : 0;
    CHECK(std::abs(ascending - 1532) < 80);
  }
  CHECK(windows.size() == 18);
}

TEST_CASE("no block is in two windows, even where some are short") {
  const WindowedBlockShuffle shuffle({1003, 10, 8, 0});
  for (std::uint64_t epoch = 0; epoch < 5; ++epoch) {
    std::set<std::pair<std::int64_t, std::int64_t>> windows_of_blocks;
    for (std::int64_t at = 0; at < 1003; ++at) {
      windows_of_blocks.emplace(shuffle.at(epoch, at) / 10, shuffle.window_start(epoch, at));
    }
    CHECK(windows_of_blocks.size() == 101);
  }
}

TEST_CASE("ranks divide a step between them, by whole tracks where they can") {
  for (const int world : {1, 2, 3, 8, 11}) {
    for (const std::int64_t tracks : {2, 6, 16}) {
      for (const std::int64_t first : {-5, 0, 13}) {
        CAPTURE(world, tracks, first);
        const TrackDealer dealer(tracks, world);
        Numbers all;
        for (int rank = 0; rank < world; ++rank) {
          const Numbers own = dealer.deal(first, 5 * world, 5 * rank, 5);
          all.insert(all.end(), own.begin(), own.end());
          const auto is_in_step = [&](std::int64_t at) { return (at - own[0]) % world == 0; };
          if (tracks % world == 0) CHECK(std::ranges::all_of(own, is_in_step));
        }
        std::ranges::sort(all);
        Numbers expected(static_cast<std::size_t>(5 * world));
        std::iota(expected.begin(), expected.end(), first);
        CHECK(all == expected);
      }
    }
  }
}

TEST_CASE("ranks read mostly different blocks") {
  CHECK(reads_of_each_block({32 * 64 * 4, 32, 64, 0}, 8, 3) == 1);
  CHECK(reads_of_each_block({32 * 48 * 4, 32, 48, 0}, 6, 7) == 1);
  // Neither the ranks nor the data fit the window.
  CHECK(reads_of_each_block({20'011, 32, 64, 0}, 7, 32) < 1.3);
}

TEST_CASE("a block stays on its track in every epoch") {
  const auto blocks_on_track = [](std::uint64_t epoch) {
    const Numbers order = shuffled_by_windows({16 * 4 * 5, 16, 4, 0}, epoch);
    std::set<std::int64_t> blocks;
    for (std::size_t at = 1; at < order.size(); at += 4) blocks.insert(order[at] / 16);
    return blocks;
  };
  CHECK(blocks_on_track(0).size() == 5);
  CHECK(blocks_on_track(0) == blocks_on_track(1));
}

}  // namespace
}  // namespace stoker
