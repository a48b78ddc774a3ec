#pragma once

// Reading one block's share of the AC scans of a progressive file.

#include "gpu_collate/jpeg/huffman.hpp"
#include "gpu_collate/jpeg/idct.hpp"
#include "pipeline/pixels/jpeg_progression.hpp"

namespace stoker::gpu::jpeg {

/// A look-up table that is small enough for each team to make its own.
struct alignas(16) ShortCodeTable {
  static constexpr std::uint32_t kBits = 8;

  std::uint16_t entries[1U << kBits];
  CodeBook book;

  /// Here a number follows an end code too: how many more blocks it covers.
  [[nodiscard]] STOKER_HOST_DEVICE Code search(std::uint32_t bits) const {
    return book.find(bits, [](std::uint32_t length, std::uint32_t symbol) {
      const Code code = Code::of(length, symbol);
      return code.zeros() == Code::kRestOfBlock ? Code{code.packed | symbol / 16 << 5U} : code;
    });
  }

  /// One thread's share of making the entries from the book.
  template <int Threads>
  STOKER_HOST_DEVICE void fill(int thread) {
    STOKER_UNROLL
    for (std::uint32_t first = 0; first < 1U << kBits; first += Threads) {
      const std::uint32_t entry = first + static_cast<std::uint32_t>(thread);
      const Code code = search(entry << (32 - kBits));
      entries[entry] = static_cast<std::uint16_t>(code.length() <= kBits ? code.packed : 0);
    }
  }

  [[nodiscard]] STOKER_HOST_DEVICE Code find(std::uint32_t bits) const {
    const Code code{entries[bits >> (32 - kBits)]};
    return code.exists() ? code : search(bits);
  }
};

/// A block whose pairs of coefficients are `Stride` apart. Every code that it reads uses up a
/// coefficient, so in one scan it stays within kScanPadding of where it starts.
template <int Stride>
class ProgressiveBlock {
 public:
  STOKER_HOST_DEVICE ProgressiveBlock(CoefficientPair* pairs, std::uint64_t nonzero)
      : pairs_(pairs), nonzero_(nonzero) {}

  /// A mask of the AC coefficients that are not zero.
  [[nodiscard]] STOKER_HOST_DEVICE std::uint64_t nonzero() const { return nonzero_; }

  STOKER_HOST_DEVICE void read(const AcScan& scan, const ShortCodeTable& codes,
                               const std::uint32_t* coded, std::uint32_t bit, bool has_codes) {
    coded_ = coded;
    bit_ = bit;
    unit_ = 1 << (scan.shift % 16U);
    const auto first = clamped<std::uint32_t>(scan.first, 1, 63);
    const std::uint32_t last = scan.last % 64U;
    if (scan.refines != 0) {
      refine(codes, (~std::uint64_t{0} << first) & (~std::uint64_t{0} >> (63 - last)), has_codes);
    } else if (has_codes) {
      read_values(codes, first, last);
    }
  }

 private:
  [[nodiscard]] STOKER_HOST_DEVICE std::uint32_t peek() const {
    const std::uint32_t* const word = coded_ + (bit_ / 32);
    return bits_at(scan_word(word), scan_word(word + 1), bit_);
  }

  STOKER_HOST_DEVICE std::int16_t& coefficient(std::uint32_t place) {
    return pairs_[std::size_t{place / 2} * Stride].values[place % 2];
  }

  STOKER_HOST_DEVICE void read_values(const ShortCodeTable& codes, std::uint32_t place,
                                      std::uint32_t last) {
    for (; place <= last; ++place) {
      const std::uint32_t bits = peek();
      const Code code = codes.find(bits);
      place += code.zeros();
      if (place > last) return;
      bit_ += code.bits();
      const int value = code.value(bits);
      coefficient(place) = static_cast<std::int16_t>(value * unit_);
      nonzero_ |= std::uint64_t{value != 0 ? 1U : 0U} << place;
    }
  }

  /// Appends the next `count` bits to `taken`.
  STOKER_HOST_DEVICE void take(std::uint32_t count, std::uint64_t& taken) {
    while (count > 0) {
      const std::uint32_t now = lesser(count, 32U);
      taken = taken << now | peek() >> (32 - now);
      bit_ += now;
      count -= now;
    }
  }

  /// The correction bits are spread between the codes. They are gathered first and applied after,
  /// which keeps the threads of a warp together far better than a loop inside a loop.
  STOKER_HOST_DEVICE void refine(const ShortCodeTable& codes, std::uint64_t band, bool has_codes) {
    const std::uint64_t corrected = nonzero_ & band;
    std::uint64_t corrections = 0;
    std::uint64_t rest = band;
    while (has_codes && rest != 0) {
      const std::uint32_t bits = peek();
      const Code code = codes.find(bits);
      bit_ += code.bits();
      if (code.zeros() == Code::kRestOfBlock) break;
      std::uint64_t zeros = rest & ~corrected;
      for (std::uint32_t left = code.zeros(); left > 0; --left) zeros &= zeros - 1;
      const std::uint64_t passed = zeros ^ (zeros - 1);
      take(count_ones(rest & corrected & passed), corrections);
      rest &= ~passed;
      const int value = code.value(bits);
      coefficient(count_ones(passed) - 1) = static_cast<std::int16_t>(value * unit_);
      if (value != 0) nonzero_ |= zeros & passed;
    }
    take(count_ones(rest & corrected), corrections);
    correct(static_cast<std::uint32_t>(corrected >> 32U), 32, corrections);
    correct(static_cast<std::uint32_t>(corrected), 0, corrections);
  }

  /// From the highest coefficient in `mask` down, moves each one away from zero if the lowest bit
  /// of `corrections` is set, and drops that bit.
  STOKER_HOST_DEVICE void correct(std::uint32_t mask, std::uint32_t first,
                                  std::uint64_t& corrections) {
    for (; mask != 0; corrections >>= 1U) {
      const std::uint32_t place = highest_one(mask);
      mask ^= 1U << place;
      if ((corrections & 1U) == 0) continue;
      std::int16_t& value = coefficient(first + place);
      value = static_cast<std::int16_t>(value + (value < 0 ? -unit_ : unit_));
    }
  }

  CoefficientPair* pairs_;
  std::uint64_t nonzero_;
  const std::uint32_t* coded_ = nullptr;
  std::uint32_t bit_ = 0;
  int unit_ = 0;  ///< The value of the lowest bit that the scan gives.
};

}  // namespace stoker::gpu::jpeg
