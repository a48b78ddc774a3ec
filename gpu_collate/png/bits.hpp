#pragma once

// Reading a deflate stream, whose bits go from the low end of each word to the high.

#include <cstdint>

#include "gpu_collate/decode/team.hpp"

namespace stoker::gpu::png {

/// The 32 bits that begin `bit % 32` bits into `low`.
STOKER_HOST_DEVICE inline std::uint32_t bits_at(std::uint32_t low, std::uint32_t high,
                                                std::uint32_t bit) {
#ifdef __CUDA_ARCH__
  return __funnelshift_r(low, high, bit);
#else
  return static_cast<std::uint32_t>((std::uint64_t{high} << 32U | low) >> (bit % 32));
#endif
}

STOKER_HOST_DEVICE inline std::uint32_t low_bits(std::uint32_t word, std::uint32_t count) {
  return word & ~(~0U << count);
}

STOKER_HOST_DEVICE inline std::uint32_t reversed(std::uint32_t word) {
#ifdef __CUDA_ARCH__
  return __brev(word);
#else
  word = (word & 0x55555555U) << 1U | (word >> 1U & 0x55555555U);
  word = (word & 0x33333333U) << 2U | (word >> 2U & 0x33333333U);
  word = (word & 0x0f0f0f0fU) << 4U | (word >> 4U & 0x0f0f0f0fU);
  return __builtin_bswap32(word);
#endif
}

/// Reads global memory that the running kernel does not write.
template <class T>
STOKER_HOST_DEVICE inline T read_only(const T* from) {
#ifdef __CUDA_ARCH__
  return __ldg(from);
#else
  return *from;
#endif
}

/// It loads the two words after the one that it is in, so that a load is never waited for.
class BitReader {
 public:
  STOKER_HOST_DEVICE BitReader(const std::uint32_t* words, std::uint32_t at)
      : words_(words),
        at_(at),
        low_(words[at / 32]),
        high_(words[(at / 32) + 1]),
        next_(words[(at / 32) + 2]) {}

  [[nodiscard]] STOKER_HOST_DEVICE std::uint32_t at() const { return at_; }
  [[nodiscard]] STOKER_HOST_DEVICE std::uint32_t peek() const { return bits_at(low_, high_, at_); }

  /// Passes fewer than 32 bits.
  STOKER_HOST_DEVICE void skip(std::uint32_t count) {
    const std::uint32_t before = at_;
    at_ += count;
    if (((before ^ at_) & 32U) == 0) return;
    low_ = high_;
    high_ = next_;
    next_ = words_[(at_ / 32) + 2];
  }

  STOKER_HOST_DEVICE std::uint32_t take(std::uint32_t count) {
    const std::uint32_t number = low_bits(peek(), count);
    skip(count);
    return number;
  }

 private:
  const std::uint32_t* words_;
  std::uint32_t at_;
  std::uint32_t low_;
  std::uint32_t high_;
  std::uint32_t next_;
};

}  // namespace stoker::gpu::png
