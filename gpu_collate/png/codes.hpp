#pragma once

// The two Huffman codes of a deflate block, as tables in shared memory. Any bits can be read with
// them: a symbol takes from 1 to kMostSymbolBits bits, even one that is not valid.

#include "gpu_collate/png/code_lengths.hpp"
#include "gpu_collate/png/item.hpp"

namespace stoker::gpu::png {

/// A length with its extra bits, and a distance with its own.
constexpr std::uint32_t kMostSymbolBits = 48;

// What kind of symbol was read, if it was not a literal.
constexpr std::uint32_t kIsMatch = 1U << 5U;
constexpr std::uint32_t kIsEnd = 1U << 6U;
constexpr std::uint32_t kIsInvalid = 1U << 7U;
constexpr std::uint32_t kStops = kIsEnd | kIsInvalid;

/// What a code means. From the low end: its bits with the extra ones, its kind, its own bits at 8,
/// and its least value at 16. 0 is a code that is too long for the table.
struct Meaning {
  std::uint32_t word;

  STOKER_HOST_DEVICE static Meaning of(std::uint32_t kind, std::uint32_t length,
                                       std::uint32_t least = 0, std::uint32_t extra = 0) {
    return {(length + extra) | kind | length << 8U | least << 16U};
  }

  /// RFC 1951, 3.2.5. Distances count from kLiteralSymbols.
  STOKER_HOST_DEVICE static Meaning of_symbol(std::uint32_t symbol, std::uint32_t length) {
    if (symbol < kEndOfBlock) return of(0, length, symbol);
    if (symbol == kEndOfBlock) return of(kIsEnd, length);
    if (symbol < kLiteralSymbols) {
      const std::uint32_t n = symbol - kEndOfBlock - 1;
      if (n < 4) return of(kIsMatch, length, 3 + n);
      if (n < 28) return of(kIsMatch, length, 3 + ((4 + (n % 4)) << ((n / 4) - 1)), (n / 4) - 1);
      return n == 28 ? of(kIsMatch, length, 258) : of(kIsInvalid, length);
    }
    const std::uint32_t n = symbol - kLiteralSymbols;
    if (n < 2) return of(0, length, 1 + n);
    if (n < 30) return of(0, length, 1 + ((2 + (n % 2)) << ((n / 2) - 1)), (n / 2) - 1);
    return of(kIsInvalid, length);
  }

  [[nodiscard]] STOKER_HOST_DEVICE std::uint32_t bits() const { return word % 32; }

  /// `ahead` begins with the code.
  [[nodiscard]] STOKER_HOST_DEVICE std::uint32_t value(std::uint32_t ahead) const {
    return (word >> 16U) + (low_bits(ahead, bits()) >> ((word >> 8U) % 32));
  }
};

template <std::uint32_t Symbols, std::uint32_t QuickBits>
struct Code {
  static constexpr std::uint32_t kLongest = 15;

  Meaning quick[1U << QuickBits];  ///< By the next bits of the stream.
  Meaning sorted[Symbols];         ///< In the order of their codes.

  // By length: how many codes have it, the first 15-bit number that begins with no code as short,
  // the place in `sorted` of its first code, and what to add to any code of it for its place.
  std::uint32_t counts[kLongest + 1];
  std::uint32_t limits[kLongest + 1];
  std::uint32_t places[kLongest + 1];
  std::uint32_t offsets[kLongest + 1];

  /// Fills in the rest of the numbers from `counts`.
  STOKER_HOST_DEVICE void add_up() {
    std::uint32_t place = 0;
    std::uint32_t code = 0;
    for (std::uint32_t length = 1; length <= kLongest; ++length) {
      places[length] = place;
      offsets[length] = place - (2 * code);
      place += counts[length];
      code = (2 * code) + counts[length];
      limits[length] = code << (kLongest - length);
    }
  }

  /// Finds a code that is known to have at least `Least` bits, or gives `none` if it has over
  /// `Most`.
  template <std::uint32_t Least, std::uint32_t Most>
  [[nodiscard]] STOKER_HOST_DEVICE Meaning search(std::uint32_t ahead, Meaning none) const {
    const std::uint32_t code = reversed(ahead) >> (32 - kLongest);
    if (code >= limits[Most]) return none;
    std::uint32_t length = Least;
    STOKER_UNROLL
    for (std::uint32_t n = Least; n < Most; ++n) length += code >= limits[n] ? 1 : 0;
    return sorted[(code >> (kLongest - length)) + offsets[length]];
  }

  STOKER_HOST_DEVICE void fill_quick(std::uint32_t thread) {
    for (std::uint32_t ahead = thread; ahead < 1U << QuickBits; ahead += kSegmentStretches) {
      quick[ahead] = search<1, QuickBits>(ahead, {0});
    }
  }

  [[nodiscard]] STOKER_HOST_DEVICE Meaning find(std::uint32_t ahead) const {
    const Meaning found = quick[low_bits(ahead, QuickBits)];
    if (found.word != 0) return found;
    return search<QuickBits + 1, kLongest>(ahead, Meaning::of(kIsInvalid, 1));
  }
};

struct Symbol {
  std::uint32_t kind;      ///< Among other bits.
  std::uint32_t bytes;     ///< How many it stands for, unless it stops the block.
  std::uint32_t literal;   ///< Unless it is a match.
  std::uint32_t distance;  ///< 0 unless it is a match.
};

struct Codes {
  /// A byte for each symbol: its code's length, or 0. They pass `read_code_lengths`'s checks.
  std::uint32_t lengths[(kLiteralSymbols + kDistanceSymbols) / 4];
  Code<kLiteralSymbols, 11> literals;
  Code<kDistanceSymbols, 9> distances;

  STOKER_HOST_DEVICE std::uint8_t& length_of(std::uint32_t symbol) {
    return reinterpret_cast<std::uint8_t*>(lengths)[symbol];
  }

  /// Makes the tables from `lengths`.
  template <class Team>
  STOKER_HOST_DEVICE void make(Team& team) {
    constexpr std::uint32_t kAll = kLiteralSymbols + kDistanceSymbols;
    team.each([&](int thread) {
      const auto length = static_cast<std::uint32_t>(thread % 32);
      if (length >= 16) return;
      if (thread < 32) literals.counts[length] = count(length, 0, kLiteralSymbols);
      if (thread / 32 == 1) distances.counts[length] = count(length, kLiteralSymbols, kAll);
    });
    team.each([&](int thread) {
      if (thread == 0) literals.add_up();
      if (thread == 32) distances.add_up();
    });
    team.each([&](int thread) {
      for (auto at = static_cast<std::uint32_t>(thread); at < kAll; at += kSegmentStretches) {
        const std::uint32_t length = length_of(at);
        if (length == 0) continue;
        Meaning& meaning =
            at < kLiteralSymbols
                ? literals.sorted[literals.places[length] + count(length, 0, at)]
                : distances.sorted[distances.places[length] + count(length, kLiteralSymbols, at)];
        meaning = Meaning::of_symbol(at, length);
      }
    });
    team.each([&](int thread) {
      literals.fill_quick(static_cast<std::uint32_t>(thread));
      distances.fill_quick(static_cast<std::uint32_t>(thread));
    });
  }

  STOKER_HOST_DEVICE Symbol read(BitReader& bits) const {
    std::uint32_t ahead = bits.peek();
    const Meaning first = literals.find(ahead);
    bits.skip(first.bits());
    Symbol symbol{first.word, 1, first.word >> 16U, 0};
    if ((first.word & kIsMatch) != 0) {
      symbol.bytes = first.value(ahead);
      ahead = bits.peek();
      const Meaning second = distances.find(ahead);
      bits.skip(second.bits());
      symbol.kind |= second.word;
      symbol.distance = second.value(ahead);
    }
    return symbol;
  }

 private:
  /// How many of the symbols [begin, end) have codes of this length. `begin` is a multiple of 4.
  [[nodiscard]] STOKER_HOST_DEVICE std::uint32_t count(std::uint32_t length, std::uint32_t begin,
                                                       std::uint32_t end) const {
    constexpr std::uint32_t kOnes = 0x01010101;
    // Bit 4 of a byte stays set if nothing is taken from it.
    const auto equal = [&](std::uint32_t word) {
      return ((16 * kOnes) - (lengths[word] ^ (length * kOnes))) & (16 * kOnes);
    };
    std::uint32_t sum = end % 4 == 0 ? 0 : count_ones(low_bits(equal(end / 4), 8 * (end % 4)));
    for (std::uint32_t word = begin / 4; word < end / 4; ++word) sum += count_ones(equal(word));
    return sum;
  }
};

}  // namespace stoker::gpu::png
