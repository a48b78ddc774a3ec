#pragma once

// Walking a stretch: passing over its symbols, to find where its blocks begin and how it ends.

#include "gpu_collate/jpeg/item.hpp"

namespace stoker::gpu::jpeg {

/// The stretches that a team holds.
constexpr int kHeldStretches = 256;

/// The first of those are the last of the group before. By their end, a walk that began on a guess
/// has almost always fallen into step.
constexpr int kRunUp = 16;
constexpr int kGroupStretches = kHeldStretches - kRunUp;

inline int count_groups(const Item& item) {
  return parts(static_cast<int>(item.frame.stretches), kGroupStretches);
}

/// A group's part of the scan, and the tables to walk it with, in shared memory.
struct HeldScan {
  /// The stretches, what precedes them in their first vector, and what a walk reads ahead.
  static constexpr std::uint32_t kBytes = (kHeldStretches * kStretchBytes) + 16;
  static constexpr std::uint32_t kReadAhead = 16;

  StepTables steps;
  alignas(16) std::uint32_t words[(kBytes + kReadAhead) / 4];
  std::uint16_t begin[kHeldStretches + 1];  ///< In bytes. It never passes what is in `words`.
  bool begins_interval[kHeldStretches + 1];

  /// One thread's share of loading the stretches from `first` on, which is negative in the first
  /// group. Returns the number, in the scan, of the first bit held.
  STOKER_HOST_DEVICE std::uint32_t load(int thread, const Item& item, int first) {
    const auto offset = [&](int held) {
      return item.offsets[clamped(first + held, 0, static_cast<int>(item.frame.stretches))];
    };
    const std::uint32_t scan_bytes = item.frame.scan_bytes;
    const std::uint32_t from = lesser(offset(0) & ~kBeginsInterval, scan_bytes) / 16 * 16;
    const std::uint32_t to =
        clamped(offset(kHeldStretches) & ~kBeginsInterval, from, lesser(from + kBytes, scan_bytes));
    for (int held = thread; held <= kHeldStretches; held += kHeldStretches) {
      const std::uint32_t given = offset(held);
      begin[held] = static_cast<std::uint16_t>(clamped(given & ~kBeginsInterval, from, to) - from);
      begins_interval[held] = (given & kBeginsInterval) != 0 || first + held <= 0 ||
                              first + held >= static_cast<int>(item.frame.stretches);
    }
    copy_together<kHeldStretches>(thread, steps, item.codes->steps);
    const auto* const scan = reinterpret_cast<const Vector<4>*>(item.scan) + (from / 16);
    const auto vectors = static_cast<int>(parts(to - from + kReadAhead, 16U));
    STOKER_UNROLL
    for (int turn = 0; turn < static_cast<int>(sizeof words / 16); turn += kHeldStretches) {
      const int at = turn + thread;
      if (at >= vectors) continue;
      Vector<4> vector = scan[at];
      for (std::uint32_t& word : vector.words) word = from_big_endian(word);
      reinterpret_cast<Vector<4>*>(words)[at] = vector;
    }
    return 8 * from;
  }
};

struct Walked {
  State end;
  std::uint32_t blocks;  ///< That ended.
  bool overran;          ///< The last symbol ended past the stretch.
  bool damaged;          ///< It met a bad code, or a run of zeros past a block's end.
};

/// Walks a stretch until a symbol reaches its end, or `most_blocks` have ended. It takes at least a
/// bit a step, and calls `on_block(blocks ended, held bit, 32 bits there)` where a block begins.
template <class OnBlock>
STOKER_HOST_DEVICE inline Walked walk(const HeldScan& held, const Item& item, int stretch,
                                      State start, std::uint32_t most_blocks,
                                      const OnBlock& on_block) {
  // `at` is a sum of steps, started so that it gains the bit kPast at the stretch's end. One test
  // then tells whether several symbols can be passed at once: not past that, or a block's end.
  constexpr std::uint32_t kPast = 1U << 12U;
  constexpr std::uint32_t kFull = 64 * kCoefficient;
  const std::uint32_t begin = held.begin[stretch];
  const std::uint32_t end =
      clamped<std::uint32_t>(held.begin[stretch + 1], begin, begin + kStretchBytes);
  const std::uint32_t bias = (8 * end) - kPast;
  const auto period =
      static_cast<std::uint32_t>(item.frame.shares_tables != 0 ? 1 : item.mcu_blocks);
  const auto luma_blocks = static_cast<std::uint32_t>(item.luma_blocks);

  std::uint32_t bit = (8 * begin) + start.bit;
  std::uint32_t at = bit - bias + (start.coefficient * kCoefficient);
  std::uint32_t block = start.block;
  std::uint32_t blocks = 0;
  bool damaged = false;
  bool is_dc = start.coefficient == 0;
  const std::uint32_t* word = held.words + (bit / 32);
  std::uint32_t high = word[0];
  std::uint32_t low = word[1];
  std::uint32_t ahead = word[2];
  while ((at & kPast) == 0 && blocks < most_blocks) {
    const std::uint32_t bits = bits_at(high, low, bit);
    if (is_dc) on_block(blocks, (at % kCoefficient) + bias, bits);
    const std::uint32_t table = (block < luma_blocks ? 0U : 2U) + (is_dc ? 0U : 1U);
    std::uint32_t steps = held.steps.entries[static_cast<int>(table * kEntries) + entry_of(bits)];
    if (steps == 0) {
      const Code code = held.steps.books[table].find(bits);
      damaged |= !code.exists();
      steps = step_of(code.exists() ? code : Code::of(1, 0), is_dc);
      steps |= steps << 8U;
    }
    const std::uint32_t far = at + (steps & kStepMask);
    at = (far & (kPast | kFull)) == 0 ? far : at + (steps >> 8U & kStepMask);

    const std::uint32_t before = bit;
    bit = at + bias;  // Only its low bits are used.
    if (((before ^ bit) & 32U) != 0) {
      high = low;
      low = ahead;
      ahead = (++word)[2];
    }
    damaged |= at - (kFull + kCoefficient) < kEndOfBlock - (kFull + kCoefficient);
    is_dc = at >= kFull;
    if (is_dc) {
      at %= kCoefficient;
      block = block + 1 == period ? 0 : block + 1;
      ++blocks;
    }
  }
  const std::uint32_t reached = at % kCoefficient;
  return {{static_cast<std::uint8_t>(reached % 32), static_cast<std::uint8_t>(at / kCoefficient),
           static_cast<std::uint16_t>(block)},
          blocks,
          reached > kPast,
          damaged};
}

}  // namespace stoker::gpu::jpeg
