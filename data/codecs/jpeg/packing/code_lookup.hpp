#pragma once

// Reading Huffman codes in a worker, from coded data that has no byte stuffing.

#include <array>
#include <bit>
#include <cstdint>
#include <cstring>

#include "pipeline/pixels/jpeg_picture.hpp"

namespace stoker {

/// `peek_bits` gives at least this many.
constexpr unsigned kPeekedBits = 57;

/// The bits from number `bit` on, with the first in the highest place. Reads 8 bytes.
inline std::uint64_t peek_bits(const std::uint8_t* data, std::uint64_t bit) {
  std::uint64_t word = 0;
  std::memcpy(&word, data + (bit / 8), sizeof word);
  if constexpr (std::endian::native == std::endian::little) word = __builtin_bswap64(word);
  return word << (bit % 8);
}

/// The number in the highest `count` bits, from 0 to 63 of them.
inline std::uint64_t leading_bits(std::uint64_t bits, unsigned count) {
  return bits >> 1U >> (63 - count);
}

class CodeLookup {
 public:
  /// More zeros than any block has room for.
  static constexpr std::uint8_t kNoValue = 63;

  struct Code {
    std::uint8_t bits = 0;  ///< Of the code and of the number that follows it.

    /// For an AC code with a value, how many zeros come before it. Anything else has kNoValue, so
    /// that one comparison in an inner loop finds all that it cannot handle.
    std::uint8_t zeros = kNoValue;

    std::uint8_t length = 0;  ///< Of the code alone. 0 is no code.
    std::uint8_t symbol = 0;

    [[nodiscard]] unsigned size() const { return symbol % 16U; }
    [[nodiscard]] bool is_sixteen_zeros() const { return symbol == 0xf0; }
    [[nodiscard]] bool ends_band() const {
      return length != 0 && size() == 0 && !is_sixteen_zeros();
    }
  };

  /// The table has passed `is_valid`. A code for a value of over `most_size` bits gets kNoValue.
  void set(const HuffmanTable& table, unsigned most_size = 15);

  /// The code that `bits` begin with, or no code if that is a long one.
  [[nodiscard]] const Code& find_short(std::uint64_t bits) const {
    return short_codes_[bits >> (64 - kShortBits)];
  }

  [[nodiscard]] Code find(std::uint64_t bits) const {
    const Code code = find_short(bits);
    return code.length != 0 ? code : find_long(bits);
  }

 private:
  static constexpr unsigned kShortBits = 10;

  [[nodiscard]] Code code_of(unsigned length, std::uint8_t symbol) const;
  [[nodiscard]] Code find_long(std::uint64_t bits) const;

  std::array<Code, 1U << kShortBits> short_codes_;
  HuffmanTable table_{};
  unsigned most_size_ = 0;
  unsigned short_symbols_ = 0;
  unsigned first_long_code_ = 0;
};

}  // namespace stoker
