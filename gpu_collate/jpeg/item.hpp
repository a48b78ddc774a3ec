#pragma once

// One image as the stages of the sequential JPEG decoder see it. In order, they are
//
//   MakeCodes    look-up tables from its Huffman tables
//   Synchronise  the decoder's state at the start of each stretch of the scan
//   Mend         the same, where a group of stretches began on a wrong guess
//   Locate       where each block begins; it also checks the two stages before it
//   SumDc        each block's DC value, relative to the start of its tile of MCUs
//   CarryDc      the DC values at which each tile begins
//   Transform    the samples of the blocks that the window needs
//   Colour       the window's pixels
//
// The host has checked the frame, and sized all the memory by it. Whatever else comes from the
// worker is not trusted: it can make a wrong picture, but no access outside that memory.

#include "gpu_collate/jpeg/huffman.hpp"
#include "gpu_collate/jpeg/output.hpp"

namespace stoker::gpu::jpeg {

/// The state of a Huffman decoder as it enters a stretch.
struct State {
  std::uint8_t bit;          ///< Bits of the stretch that the previous symbol has used.
  std::uint8_t coefficient;  ///< The number of the next one in its block.
  std::uint16_t block;       ///< Its number in the MCU; 0 if all blocks have the same tables.

  STOKER_HOST_DEVICE bool operator==(const State& other) const {
    return bit == other.bit && coefficient == other.coefficient && block == other.block;
  }
};

/// For a run of stretches: how many restart intervals begin in it, and how many blocks end after
/// the last of those begins.
struct Tally {
  std::uint32_t intervals;
  std::uint32_t blocks;

  STOKER_HOST_DEVICE Tally operator+(const Tally& later) const {
    return {intervals + later.intervals, later.blocks + (later.intervals == 0 ? blocks : 0)};
  }
};

struct alignas(16) Stretch {
  State start;
  std::uint32_t blocks;  ///< How many end in this stretch.
  Tally before;          ///< Of the earlier stretches of its group.
};

/// Neighbouring stretches, whose starting states one block of threads works out together.
struct Group {
  Tally tally;
  State end;  ///< As Synchronise left it.
};

struct alignas(8) Block {
  std::uint32_t bit;  ///< Where its DC code starts; after SumDc, its first AC code.
  std::uint32_t dc;   ///< The 32 bits there; after SumDc, the sum of its tile's differences so far.
};

/// For a run of MCUs: the sum of each component's DC differences since the last restart. As in
/// libjpeg, only the low 16 bits count.
struct alignas(16) DcSums {
  std::uint32_t sums[3];
  std::uint32_t restarts;

  STOKER_HOST_DEVICE DcSums operator+(const DcSums& later) const {
    if (later.restarts != 0) return later;
    return {{sums[0] + later.sums[0], sums[1] + later.sums[1], sums[2] + later.sums[2]}, restarts};
  }
};

/// All pointers are to device memory.
struct Item : Output {
  int mcus_across = 0;
  int mcus = 0;  ///< How many, up to the end of the last row that the window needs; all if strict.
  int luma_blocks = 0;
  int mcu_blocks = 0;
  int interval_mcus = 0;  ///< At most `mcus`.

  const JpegTables* tables = nullptr;
  const std::uint32_t* scan = nullptr;
  const std::uint32_t* offsets = nullptr;  ///< Where each stretch starts in the scan.

  Codes* codes = nullptr;
  Stretch* stretches = nullptr;
  Group* groups = nullptr;
  Block* blocks = nullptr;
  DcSums* tiles = nullptr;

  JpegFrame frame;  ///< Last, since it would need padding anywhere else.

  [[nodiscard]] STOKER_HOST_DEVICE GivenStart given_start(int stretch) const {
    if (frame.gives_starts == 0) return {};
    return reinterpret_cast<const GivenStart*>(offsets + frame.stretches + 1)[stretch];
  }
};

}  // namespace stoker::gpu::jpeg
