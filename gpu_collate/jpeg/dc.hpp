#pragma once

// A block's DC value is coded as its difference from that of the component's block before. These
// two stages add the differences up: within each tile of MCUs, and then over the tiles.

#include "gpu_collate/jpeg/item.hpp"

namespace stoker::gpu::jpeg {

constexpr int kTileMcus = 256;

STOKER_HOST_DEVICE inline int count_tiles(const Item& item) {
  return parts(item.mcus, int{kTileMcus});
}

/// A thread reads the DC differences of one MCU before `item.mcus`.
struct SumDc {
  static constexpr int kThreads = kTileMcus;
  static constexpr int kMostBlocks = 6;
  struct Shared {};

  static int count(const Item& item) { return count_tiles(item); }

  /// An MCU's blocks, with luma in the first four places and chroma in the last two.
  struct Mcu {
    Block blocks[kMostBlocks];
  };

  /// Calls `visit(place in an Mcu, component, place in the scan's MCU)` for each block.
  template <class Visit>
  STOKER_HOST_DEVICE static void for_blocks(int luma_blocks, int mcu_blocks, const Visit& visit) {
    STOKER_UNROLL
    for (int place = 0; place < kMostBlocks; ++place) {
      const int component = greater(place - 3, 0);
      const int block = component == 0 ? place : luma_blocks + component - 1;
      if (block < (component == 0 ? luma_blocks : mcu_blocks)) visit(place, component, block);
    }
  }

  template <class Team>
  STOKER_HOST_DEVICE static void run(Team& team, Shared& /*shared*/, const Item& item, int tile) {
    if (team.any(item.rejected)) return;
    const int first = tile * kTileMcus;
    const int luma_blocks = item.luma_blocks;
    const int mcu_blocks = item.mcu_blocks;
    const auto blocks_of = [&](int thread) {
      return item.blocks + (std::ptrdiff_t{first + thread} * mcu_blocks);
    };
    typename Team::template Own<Mcu> mcus;
    typename Team::template Own<DcSums> sums;
    team.each([&](int thread) {
      DcSums& sum = sums[thread] = {};
      if (first + thread >= item.mcus) return;
      sum.restarts = (first + thread) % item.interval_mcus == 0 ? 1 : 0;
      for_blocks(luma_blocks, mcu_blocks, [&](int place, int component, int block) {
        const Block found = blocks_of(thread)[block];
        const Code code = item.codes->values[component == 0 ? 0 : 2].find(found.dc);
        sum.sums[component] += static_cast<std::uint32_t>(code.value(found.dc));
        mcus[thread].blocks[place] = {found.bit + code.bits(), sum.sums[component]};
      });
    });
    const DcSums all = team.scan(sums);
    team.each([&](int thread) {
      if (thread == 0) item.tiles[tile] = all;
      if (first + thread >= item.mcus) return;
      const bool restarts = (first + thread) % item.interval_mcus == 0;
      Block* const blocks = blocks_of(thread);
      for_blocks(luma_blocks, mcu_blocks, [&](int place, int component, int block) {
        const Block own = mcus[thread].blocks[place];
        blocks[block] = {own.bit, own.dc + (restarts ? 0 : sums[thread].sums[component])};
      });
    });
  }
};

/// A team turns the sums of an image's tiles into the sums before them.
struct CarryDc {
  static constexpr int kThreads = 128;
  struct Shared {};

  static int count(const Item& /*item*/) { return 1; }

  template <class Team>
  STOKER_HOST_DEVICE static void run(Team& team, Shared& /*shared*/, const Item& item,
                                     int /*part*/) {
    if (team.any(item.rejected)) return;
    const int tiles = count_tiles(item);
    DcSums earlier{};
    for (int first = 0; first < tiles; first += kThreads) {
      typename Team::template Own<DcSums> sums;
      team.each([&](int thread) {
        sums[thread] = first + thread < tiles ? item.tiles[first + thread] : DcSums{};
      });
      const DcSums all = team.scan(sums);
      team.each([&](int thread) {
        if (first + thread < tiles) item.tiles[first + thread] = earlier + sums[thread];
      });
      earlier = earlier + all;
    }
  }
};

/// After both stages, the DC value of a block of MCU number `mcu`.
STOKER_HOST_DEVICE inline int dc_value(const Item& item, int mcu, int component, Block block) {
  const bool restarted = mcu % item.interval_mcus <= mcu % kTileMcus;
  const std::uint32_t before = restarted ? 0 : item.tiles[mcu / kTileMcus].sums[component];
  return static_cast<std::int16_t>(block.dc + before);
}

}  // namespace stoker::gpu::jpeg
