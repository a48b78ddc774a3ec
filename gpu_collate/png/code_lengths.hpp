#pragma once

// The header of a dynamic block (RFC 1951, 3.2.7), as one thread reads it, using only registers.
// It takes exactly the headers that zlib takes.

#include "gpu_collate/png/bits.hpp"

namespace stoker::gpu::png {

constexpr std::uint32_t kEndOfBlock = 256;

/// The symbols of the code for literals and lengths, and of the code for distances. The last two of
/// each mean nothing, and only fixed blocks have codes for them.
constexpr std::uint32_t kLiteralSymbols = 288;
constexpr std::uint32_t kDistanceSymbols = 32;

/// The Huffman code in which the other codes' lengths are written.
class LengthCode {
 public:
  /// Returns whether the code is complete. Only then may it be used.
  STOKER_HOST_DEVICE bool read(BitReader& bits, std::uint32_t count) {
    constexpr std::uint32_t kOrder[kSymbols] = {16, 17, 18, 0, 8,  7, 9,  6, 10, 5,
                                                11, 4,  12, 3, 13, 2, 14, 1, 15};
    std::uint64_t lengths = 0;  // 3 bits for each symbol.
    std::uint64_t counts = 0;
    STOKER_UNROLL
    for (std::uint32_t i = 0; i < kSymbols; ++i) {
      const std::uint32_t length = i < count ? bits.take(3) : 0;
      lengths |= std::uint64_t{length} << (3 * kOrder[i]);
      counts += in_byte(length, 1);
    }

    std::uint64_t places = 0;
    std::uint32_t place = 0;
    std::uint32_t code = 0;
    for (std::uint32_t length = 1; length <= kLongest; ++length) {
      places |= in_byte(length, place);
      offsets_ |= in_byte(length, place - (2 * code));
      place += byte_of(counts, length);
      code = (2 * code) + byte_of(counts, length);
      limits_ |= in_byte(length, code << (kLongest - length));
    }
    if (code != 1U << kLongest) return false;

    for (std::uint64_t symbol = 0; symbol < kSymbols; ++symbol, lengths >>= 3U) {
      const auto length = static_cast<std::uint32_t>(lengths % 8);
      if (length == 0) continue;
      place = byte_of(places, length);
      places += in_byte(length, 1);
      if (place < kInWord) {
        first_symbols_ |= symbol << (5 * place);
      } else {
        last_symbols_ |= symbol << (5 * (place - kInWord));
      }
    }
    return true;
  }

  STOKER_HOST_DEVICE std::uint32_t decode(BitReader& bits) const {
    constexpr std::uint64_t kOnes = 0x0101010101010101;
    const std::uint32_t code = reversed(bits.peek()) >> (32 - kLongest);
    // A byte keeps its top bit if the code has reached that limit, as it always has for byte 0.
    const std::uint32_t length = count_ones((((code + 128) * kOnes) - limits_) & (128 * kOnes));
    bits.skip(length);
    const std::uint32_t place = ((code >> (kLongest - length)) + byte_of(offsets_, length)) % 256;
    const std::uint64_t symbols =
        place < kInWord ? first_symbols_ >> (5 * place) : last_symbols_ >> (5 * (place - kInWord));
    return static_cast<std::uint32_t>(symbols % 32);
  }

 private:
  static constexpr std::uint32_t kSymbols = 19;
  static constexpr std::uint32_t kLongest = 7;
  static constexpr std::uint32_t kInWord = 12;

  STOKER_HOST_DEVICE static std::uint64_t in_byte(std::uint32_t byte, std::uint32_t value) {
    return std::uint64_t{value % 256} << (8 * byte);
  }
  STOKER_HOST_DEVICE static std::uint32_t byte_of(std::uint64_t bytes, std::uint32_t byte) {
    return static_cast<std::uint32_t>((bytes >> (8 * byte)) % 256);
  }

  // A byte for each length: the first 7-bit number that begins with no code as short, and what to
  // add to a code of that length for its place among the symbols.
  std::uint64_t limits_ = 0;
  std::uint64_t offsets_ = 0;

  // The symbols in the order of their codes, 5 bits for each.
  std::uint64_t first_symbols_ = 0;
  std::uint64_t last_symbols_ = 0;
};

/// How much of the space of all codes some codes take.
struct CodeSpace {
  static constexpr std::uint32_t kAll = 1U << 15U;

  std::uint32_t used = 0;
  std::uint32_t codes = 0;

  STOKER_HOST_DEVICE void add(std::uint32_t length) {
    used += kAll >> length;
    ++codes;
  }

  /// They must take it all, unless there are none, or there is one of a single bit.
  [[nodiscard]] STOKER_HOST_DEVICE bool is_valid() const {
    return used == kAll || (codes <= 1 && used == codes * (kAll / 2));
  }
};

/// Reads what follows a dynamic block's first 3 bits, and returns whether it is valid. It calls
/// `keep(symbol, length)` for each symbol that has a code; distances count from kLiteralSymbols.
template <class Keep>
STOKER_HOST_DEVICE inline bool read_code_lengths(BitReader& bits, const Keep& keep) {
  const std::uint32_t literals = 257 + bits.take(5);
  const std::uint32_t distances = 1 + bits.take(5);
  LengthCode code;
  if (literals > kLiteralSymbols - 2 || distances > kDistanceSymbols - 2 ||
      !code.read(bits, 4 + bits.take(4))) {
    return false;
  }
  CodeSpace of_literals;
  CodeSpace of_distances;
  bool can_end = false;
  std::uint32_t length = 0;
  for (std::uint32_t at = 0; at < literals + distances;) {
    const std::uint32_t symbol = code.decode(bits);
    std::uint32_t end = at + 1;
    if (symbol < 16) {
      length = symbol;
    } else if (symbol == 16) {
      if (at == 0) return false;
      end = at + 3 + bits.take(2);
    } else {
      length = 0;
      end = at + (symbol == 17 ? 3 + bits.take(3) : 11 + bits.take(7));
    }
    if (end > literals + distances || of_literals.used > CodeSpace::kAll) return false;
    if (length == 0) at = end;
    for (; at < end; ++at) {
      can_end |= at == kEndOfBlock;
      if (at < literals) {
        of_literals.add(length);
        keep(at, length);
      } else {
        of_distances.add(length);
        keep(kLiteralSymbols + at - literals, length);
      }
    }
  }
  return can_end && of_literals.is_valid() && of_distances.is_valid();
}

}  // namespace stoker::gpu::png
