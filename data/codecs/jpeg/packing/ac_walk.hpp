#pragma once

// Walking an AC scan of a progressive file: passing over its codes, to mark where blocks begin.
//
// A refining scan has a correction bit for each coefficient that earlier scans made nonzero. So the
// walks keep a mask of those for each block, and need no value.
//
// A walk is one chain of dependent instructions, which leaves most of a core idle. It is therefore
// taken one code at a time, by a *walker* that fits in registers, so that two can be interleaved.

#include <algorithm>
#include <bit>

#include "data/codecs/jpeg/packing/code_lookup.hpp"
#include "data/codecs/jpeg/packing/coded_scan.hpp"
#include "pipeline/pixels/jpeg_progression.hpp"

namespace stoker {

/// How far one scan has been walked. Between walkers, it is at the start of a block.
struct AcWalk {
  CodedScan scan;
  const CodeLookup* codes = nullptr;
  std::uint64_t* nonzero = nullptr;  ///< For each block of the component.
  BlockMark* marks = nullptr;        ///< For each block. They start as 0.
  std::uint64_t band = 0;            ///< The scan's coefficients, as a mask.
  std::uint64_t first = 0;
  std::uint64_t last = 0;
  std::size_t blocks = 0;  ///< How many are to be walked in all.
  std::size_t level = 0;   ///< The length of the longest chain of scans that this one refines.

  std::uint64_t bit = 0;
  std::size_t block = 0;
  std::size_t run = 0;  ///< How many more blocks the last end-of-band run covers.
  bool damaged = false;

  std::size_t interval = 0;
  std::size_t interval_end = 0;  ///< The first block of the next.
  std::uint64_t end_bit = 0;     ///< Of the interval.

  std::size_t goal = 0;  ///< The block at which to pause.
  std::size_t stop = 0;  ///< The block at which a walker gives up: that, or the interval's end.

  void enter_interval(std::size_t number) {
    const std::size_t each = scan.header->restart_interval;
    interval = number;
    block = number * each;
    interval_end = each == 0 ? SIZE_MAX : block + each;
    bit = scan.first_bit(number);
    end_bit = scan.first_bit(number + 1);
    run = 0;
  }

  /// Passes a restart marker if one is due, and returns whether there is more to walk for now.
  bool goes_on() {
    damaged |= bit > end_bit;
    if (block >= interval_end && interval_end < goal && !damaged) {
      damaged = !scan.may_end(interval, bit);
      enter_interval(interval + 1);
    }
    stop = std::min(goal, interval_end);
    return block < stop && !damaged;
  }
};

/// Walks a scan that gives the first bits of its band. `begin` and `step` return false once the
/// walk has stopped. It reads no more than one block past the interval's end.
class FirstWalker {
 public:
  explicit FirstWalker(AcWalk& walk) : walk_(walk), codes_(*walk.codes), bit_(walk.bit) {}

  bool begin() {
    next_ = peek_bits(walk_.scan.data, bit_);
    return enter_block();
  }

  bool step() {
    const CodeLookup::Code& code = codes_.find_short(next_);
    if (place_ + code.zeros > walk_.last) [[unlikely]] {
      return take_other();
    }
    take_value(code);
    return true;
  }

 private:
  void pass(unsigned bits) {
    next_ = peek_bits(walk_.scan.data, bit_) << bits;
    bit_ += bits;
  }

  void take_value(const CodeLookup::Code& code) {
    place_ += code.zeros;
    added_ |= std::uint64_t{1} << place_++;
    pass(code.bits);
  }

  bool enter_block() {
    walk_.bit = bit_;
    if (walk_.block >= walk_.stop || bit_ > walk_.end_bit) return false;
    walk_.marks[walk_.block] = static_cast<BlockMark>(2 * bit_) + kHasCodes;
    place_ = walk_.first;
    added_ = 0;
    return true;
  }

  bool take_other() {
    const CodeLookup::Code code = codes_.find(next_);
    // A band that ends with a value has no end code. That is too random to branch on.
    const unsigned has_code = place_ <= walk_.last ? ~0U : 0;
    if ((has_code & (code.ends_band() ? 0U : 1U)) == 0) [[likely]] {
      const unsigned scale = (code.symbol / 16U) & has_code;
      const std::uint64_t rest = peek_bits(walk_.scan.data, bit_) << code.length;
      walk_.nonzero[walk_.block] |= added_;
      walk_.block += (std::size_t{1} << scale) + leading_bits(rest, scale);
      pass(code.bits & has_code);
      return enter_block();
    }
    if (place_ + code.zeros <= walk_.last) {
      take_value(code);
    } else if (code.is_sixteen_zeros() && place_ + 15 <= walk_.last) {
      place_ += 16;
      pass(code.bits);
    } else {
      walk_.damaged = true;
    }
    return !walk_.damaged;
  }

  AcWalk& walk_;
  const CodeLookup& codes_;
  std::uint64_t bit_;
  std::uint64_t next_ = 0;   ///< At least the 16 bits from `bit_` on.
  std::uint64_t place_ = 0;  ///< The next coefficient.
  std::uint64_t added_ = 0;
};

/// As FirstWalker, for a scan that refines. `Select::bit(mask, n)` is the set bit of a mask that
/// has n others below it, or 0.
template <class Select>
class RefiningWalker {
 public:
  explicit RefiningWalker(AcWalk& walk) : walk_(walk), codes_(*walk.codes), bit_(walk.bit) {}

  bool begin() { return enter_block(); }

  bool step() {
    const CodeLookup::Code& code = codes_.find_short(next_);
    const std::uint64_t target = Select::bit(zeros_, code.zeros);
    if (target == 0) [[unlikely]] {
      return take_other();
    }
    added_ |= target;
    pass_to(target, code.bits, code.zeros);
    return true;
  }

 private:
  /// Passes a code, and a correction bit for each coefficient before `target` that is not a zero.
  void pass_to(std::uint64_t target, std::uint64_t code_bits, std::uint64_t zeros) {
    const auto place = static_cast<std::uint64_t>(__builtin_ctzll(target));
    const std::uint64_t bits = place + (code_bits - zeros - place_);
    const std::uint64_t here = peek_bits(walk_.scan.data, bit_);
    zeros_ &= ~(target ^ (target - 1));
    place_ = place + 1;
    bit_ += bits;
    if (bits <= kPeekedBits - 16) [[likely]] {
      next_ = here << bits;
    } else {
      next_ = peek_bits(walk_.scan.data, bit_);
    }
  }

  bool enter_block() {
    std::size_t block = walk_.block;
    if (walk_.run != 0) {
      const std::size_t end = std::min(block + walk_.run, walk_.stop);
      walk_.run -= end - block;
      for (; block < end; ++block) {
        walk_.marks[block] = static_cast<BlockMark>(2 * bit_);
        bit_ += static_cast<unsigned>(std::popcount(walk_.nonzero[block] & walk_.band));
      }
      walk_.block = block;
    }
    walk_.bit = bit_;
    if (block >= walk_.stop || bit_ > walk_.end_bit) return false;
    walk_.marks[block] = static_cast<BlockMark>(2 * bit_) + kHasCodes;
    next_ = peek_bits(walk_.scan.data, bit_);
    zeros_ = ~walk_.nonzero[block] & walk_.band;
    place_ = walk_.first;
    added_ = 0;
    return true;
  }

  bool take_other() {
    const CodeLookup::Code code = codes_.find(next_);
    if (place_ > walk_.last) return leave_block();
    if (code.ends_band()) [[likely]] {
      const unsigned scale = code.symbol / 16U;
      const std::uint64_t rest = peek_bits(walk_.scan.data, bit_) << code.length;
      walk_.run = (std::size_t{1} << scale) + leading_bits(rest, scale) - 1;
      const std::uint64_t corrected = (walk_.nonzero[walk_.block] & walk_.band) >> place_;
      bit_ += code.bits + static_cast<unsigned>(std::popcount(corrected));
      return leave_block();
    }
    const unsigned zeros = code.is_sixteen_zeros() ? 15 : code.zeros;
    const std::uint64_t target = Select::bit(zeros_, zeros);
    if (target == 0) {
      walk_.damaged = true;
      return false;
    }
    if (!code.is_sixteen_zeros()) added_ |= target;
    pass_to(target, code.bits, zeros);
    return true;
  }

  bool leave_block() {
    walk_.nonzero[walk_.block++] |= added_;
    return enter_block();
  }

  AcWalk& walk_;
  const CodeLookup& codes_;
  std::uint64_t bit_;
  std::uint64_t next_ = 0;
  std::uint64_t place_ = 0;
  std::uint64_t added_ = 0;
  std::uint64_t zeros_ = 0;  ///< The coefficients from `place_` on that earlier scans left zero.
};

}  // namespace stoker
