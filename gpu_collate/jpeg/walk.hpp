#pragma once

// Walking a stretch: passing over its symbols, to find where its blocks begin and how it ends.

#include "gpu_collate/jpeg/item.hpp"

namespace stoker::gpu::jpeg {

/// How many stretches a team holds in shared memory.
constexpr int kHeldStretches = 256;

/// The *run-up*: a team's first stretches overlap the end of the previous group. By the end of
/// them, a walk that began on a guess has almost always synchronised.
constexpr int kRunUp = 32;
constexpr int kGroupStretches = kHeldStretches - kRunUp;

inline int count_groups(const Item& item) {
  return parts(static_cast<int>(item.frame.stretches), kGroupStretches);
}

/// A group's part of the scan, and the tables to walk it with, in shared memory.
struct HeldScan {
  /// The stretches, and the bytes before them in their first 16-byte load.
  static constexpr std::uint32_t kBytes = (kHeldStretches * kStretchBytes) + 16;
  static constexpr std::uint32_t kReadAhead = 32;

  StepTables steps;
  alignas(16) std::uint32_t words[(kBytes + kReadAhead) / 4];
  std::uint16_t begin[kHeldStretches + 1];  ///< Each stretch's byte offset, inside `words`.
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

/// Passes over the symbols of one stretch, until one reaches its end.
///
/// In the last rounds only one warp walks, so speed depends on the latency from one table load to
/// the next. As much as possible is computed off that chain, and most steps have no branch: a step
/// that finds no entry, or comes after the end, changes nothing.
class Walk {
 public:
  static constexpr std::uint32_t kAllBlocks = ~0U;

  STOKER_HOST_DEVICE Walk(const HeldScan& held, const Item& item, int stretch, State start)
      : steps_(held.steps),
        period_(item.frame.shares_tables != 0 ? 1 : item.mcu_blocks),
        luma_blocks_(item.luma_blocks),
        block_(start.block),
        table_(first_table(block_) + (start.coefficient == 0 ? 0 : kTable)) {
    const std::uint32_t begin = held.begin[stretch];
    const auto end = clamped<std::uint32_t>(held.begin[stretch + 1], begin, begin + kStretchBytes);
    bias_ = (8 * end) - kPast;
    bit_ = (8 * begin) + start.bit;
    at_ = bit_ - bias_ + (start.coefficient * kCoefficient);
    word_ = held.words + (bit_ / 32);
    next_ = bits_at(word_[0], word_[1], bit_);
    for (int i = 0; i < 3; ++i) ahead_[i] = word_[i + 1];
  }

  /// Stops early once `most_blocks` have ended. Each pass of the loop uses at least one bit, so it
  /// always ends. Where a block begins, it calls `on_block(blocks ended, bit in the HeldScan, the
  /// 32 bits there)` once or more.
  template <class OnBlock>
  STOKER_HOST_DEVICE void run(std::uint32_t most_blocks, const OnBlock& on_block) {
    const auto goes_on = [&] {
      return (at_ & kPast) == 0 && (most_blocks == kAllBlocks || blocks_ < most_blocks);
    };
    while (goes_on()) {
      STOKER_UNROLL
      for (int turn = 0; turn < 4; ++turn) {
        const bool live = turn == 0 || goes_on();
        if (live && at_ < kCoefficient) on_block(blocks_, at_ + bias_, next_);
        const auto* const table = reinterpret_cast<const std::uint8_t*>(steps_.entries) + table_;
        std::uint32_t entry = reinterpret_cast<const std::uint32_t*>(table)[entry_of(next_)];
        if (turn == 0 && entry == 0) entry = slow_entry();
        take(entry, live ? kStepMask : 0);
      }
    }
  }

  [[nodiscard]] STOKER_HOST_DEVICE State end() const {
    return {static_cast<std::uint8_t>(at_ % 32), static_cast<std::uint8_t>(at_ / kCoefficient),
            static_cast<std::uint16_t>(block_)};
  }

  /// How many blocks have ended.
  [[nodiscard]] STOKER_HOST_DEVICE std::uint32_t blocks() const { return blocks_; }

  /// Whether the last symbol ended past the stretch.
  [[nodiscard]] STOKER_HOST_DEVICE bool overran() const { return at_ % kCoefficient > kPast; }

  /// Whether it stopped a whole byte or more before the stretch's end.
  [[nodiscard]] STOKER_HOST_DEVICE bool left_a_byte() const {
    return at_ % kCoefficient + 8 <= kPast;
  }

  /// Whether it met a bad code, or a run of zeros past a block's end.
  [[nodiscard]] STOKER_HOST_DEVICE bool damaged() const { return excess_ < kEndOfBlock - kTooFull; }

 private:
  static constexpr std::uint32_t kPast = 1U << 12U;
  static constexpr std::uint32_t kFull = 64 * kCoefficient;
  static constexpr std::uint32_t kTooFull = kFull + kCoefficient;
  static constexpr int kTable = kEntries * sizeof(std::uint32_t);

  [[nodiscard]] STOKER_HOST_DEVICE int first_table(int block) const {
    return block < luma_blocks_ ? 0 : 2 * kTable;
  }

  STOKER_HOST_DEVICE std::uint32_t slow_entry() {
    const Code code = steps_.books[table_ / kTable].find(next_);
    if (!code.exists()) excess_ = 0;
    const std::uint32_t step = step_of(code.exists() ? code : Code::of(1, 0), at_ < kCoefficient);
    return step | step << 8U;
  }

  STOKER_HOST_DEVICE void take(std::uint32_t entry, std::uint32_t mask) {
    const int next_block = block_ + 1 == period_ ? 0 : block_ + 1;

    // Several symbols are passed at once unless that reaches the stretch's end or the block's.
    const std::uint32_t all = entry & mask;
    const int same_block_table = all == 0 ? table_ : first_table(block_) + kTable;
    const std::uint32_t step = ((at_ + all) & (kPast | kFull)) == 0 ? all : entry >> 8U & mask;
    next_ = bits_at(next_, bits_at(ahead_[0], ahead_[1], bit_), step);
    at_ += step;
    excess_ = lesser(excess_, at_ - kTooFull);
    const bool block_ends = at_ >= kFull;
    table_ = block_ends ? first_table(next_block) : same_block_table;
    if (block_ends) {
      at_ %= kCoefficient;
      block_ = next_block;
      ++blocks_;
    }

    const std::uint32_t before = bit_;
    bit_ += step;
    if (((before ^ bit_) & 32U) != 0) {
      ahead_[0] = ahead_[1];
      ahead_[1] = ahead_[2];
      ahead_[2] = (++word_)[3];
    }
  }

  const StepTables& steps_;
  int period_;
  int luma_blocks_;
  int block_;
  int table_;  ///< The byte offset of the current table in `steps_.entries`.

  /// The sum of the steps so far. It starts at such a value that the bit kPast is set once the walk
  /// reaches the stretch's end.
  std::uint32_t at_;
  std::uint32_t bias_;  ///< Added to `at_`, it gives the bit in the HeldScan.
  std::uint32_t bit_;   ///< Only its low bits count.

  std::uint32_t next_;  ///< The next 32 bits.
  const std::uint32_t* word_;
  std::uint32_t ahead_[3];  ///< The words after that one.

  std::uint32_t blocks_ = 0;
  std::uint32_t excess_ = ~0U;  ///< The least `at_ - kTooFull` so far; 0 after a bad code.
};

}  // namespace stoker::gpu::jpeg
