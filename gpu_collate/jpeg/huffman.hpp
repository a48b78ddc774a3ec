#pragma once

// Reading Huffman codes. Even a corrupt file gives tables that are safe to use: a symbol always
// takes from 1 to 31 bits, and advances by at least one coefficient.

#include "gpu_collate/decode/team.hpp"
#include "pipeline/pixels/jpeg_scan.hpp"

namespace stoker::gpu::jpeg {

STOKER_HOST_DEVICE inline std::uint32_t from_big_endian(std::uint32_t word) {
#ifdef __CUDA_ARCH__
  return __byte_perm(word, 0, 0x0123);
#else
  return __builtin_bswap32(word);
#endif
}

/// A word of a scan in global memory.
STOKER_HOST_DEVICE inline std::uint32_t scan_word(const std::uint32_t* word) {
#ifdef __CUDA_ARCH__
  return from_big_endian(__ldg(word));
#else
  return from_big_endian(*word);
#endif
}

/// The 32 bits that begin `bit % 32` bits into `high`.
STOKER_HOST_DEVICE inline std::uint32_t bits_at(std::uint32_t high, std::uint32_t low,
                                                std::uint32_t bit) {
#ifdef __CUDA_ARCH__
  return __funnelshift_l(low, high, bit);
#else
  return static_cast<std::uint32_t>((std::uint64_t{high} << 32U | low) << (bit % 32) >> 32U);
#endif
}

/// What a code means, in 16 bits, laid out so that a shift can use a field without masking it.
/// 0 is no code.
struct Code {
  std::uint32_t packed;

  /// The end-of-block code counts as this many zeros, which pass the block's end from anywhere.
  static constexpr std::uint32_t kRestOfBlock = 63;

  STOKER_HOST_DEVICE static Code of(std::uint32_t length, std::uint32_t symbol) {
    const std::uint32_t size = symbol % 16;
    const std::uint32_t zeros = size == 0 && symbol != 0xf0 ? kRestOfBlock : symbol / 16;
    return {length | size << 5U | zeros << 10U};
  }
  [[nodiscard]] STOKER_HOST_DEVICE bool exists() const { return packed != 0; }
  [[nodiscard]] STOKER_HOST_DEVICE std::uint32_t length() const { return packed % 32; }

  /// The length of the code and of the value that follows it, together.
  [[nodiscard]] STOKER_HOST_DEVICE std::uint32_t bits() const {
    return (packed + (packed >> 5U)) % 32;
  }

  /// For an AC code, how many zero coefficients come before its value.
  [[nodiscard]] STOKER_HOST_DEVICE std::uint32_t zeros() const { return packed >> 10U; }

  /// The value in `next`, the bits that begin with this code. One that begins with 0 is negative,
  /// in ones' complement.
  [[nodiscard]] STOKER_HOST_DEVICE int value(std::uint32_t next) const {
    const std::uint32_t rest = bits_at(next, 0, packed);
    const std::uint32_t sign = (rest >> 31U) - 1;
    return static_cast<int>(bits_at(sign, rest, packed >> 5U) - sign);
  }
};

/// Finds a code by binary search, for those that are too long for a look-up table.
struct alignas(16) CodeBook {
  std::uint32_t limit[16];   ///< The first 16 bits that begin no code of 1, 2, ... bits or fewer.
  std::uint32_t offset[16];  ///< From a code of that length to the place of its symbol.
  std::uint8_t symbols[256];

  STOKER_HOST_DEVICE void set_lengths(const HuffmanTable& table) {
    std::uint32_t code = 0;
    std::uint32_t count = 0;
    for (std::uint32_t i = 0; i < 16; ++i, code *= 2) {
      offset[i] = count - code;
      code += table.counts[i];
      count += table.counts[i];
      limit[i] = code << (15 - i);
    }
  }

  /// The code that `bits` begin with.
  [[nodiscard]] STOKER_HOST_DEVICE Code find(std::uint32_t bits) const {
    const std::uint32_t head = bits >> 16U;
    if (head >= limit[15]) return {0};
    std::uint32_t i = 0;
    STOKER_UNROLL
    for (std::uint32_t step = 8; step > 0; step /= 2) i += head >= limit[i + step - 1] ? step : 0;
    return Code::of(i + 1, symbols[(offset[i] + (head >> (15 - i))) % 256]);
  }
};

// A look-up table has an entry for each value of the next 10 bits. Long codes all begin with ones,
// so after five ones it has an entry for each value of the next 14, and one load finds nearly all.
constexpr std::uint32_t kCoarseBits = 10;
constexpr std::uint32_t kFineBits = 14;
constexpr std::uint32_t kCoarseEntries = 31U << (kCoarseBits - 5);
constexpr std::uint32_t kFineSkipped = 31U << (kFineBits - 5);
constexpr std::uint32_t kEntries = kCoarseEntries + (1U << kFineBits) - kFineSkipped;

STOKER_HOST_DEVICE inline int entry_of(std::uint32_t bits) {
  return greater(static_cast<int>(bits >> (32 - kCoarseBits)),
                 static_cast<int>((bits >> (32 - kFineBits)) + kCoarseEntries - kFineSkipped));
}

/// The table that SumDc and Transform read values with.
struct alignas(16) CodeTable {
  std::uint16_t entries[kEntries];
  CodeBook book;

  [[nodiscard]] STOKER_HOST_DEVICE Code find(std::uint32_t bits) const {
    const Code code{entries[entry_of(bits)]};
    return code.exists() ? code : book.find(bits);
  }
};

// A step passes over symbols without reading their values. It is the bits that they take, plus
// kCoefficient for each coefficient that they cover, plus kEndOfBlock if the last is that code.
constexpr std::uint32_t kCoefficient = 1U << 16U;
constexpr std::uint32_t kEndOfBlock = 128 * kCoefficient;
constexpr std::uint32_t kStepMask = 0x00ff00ff;

STOKER_HOST_DEVICE inline std::uint32_t step_of(Code code, bool is_dc) {
  if (is_dc) return code.bits() + kCoefficient;
  return code.bits() +
         (code.zeros() == Code::kRestOfBlock ? kEndOfBlock : (code.zeros() + 1) * kCoefficient);
}

/// The tables that a Walk uses. They are numbered 2 * (is chroma) + (is AC).
struct alignas(16) StepTables {
  /// The step over all the symbols whose codes the entry's bits hold; and 8 bits higher, the step
  /// over the first alone. 0 if they hold none.
  std::uint32_t entries[4 * kEntries];
  CodeBook books[4];
};

/// All that is made of one image's Huffman tables.
struct Codes {
  StepTables steps;
  CodeTable values[4];
};

}  // namespace stoker::gpu::jpeg
