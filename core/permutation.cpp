#include "core/permutation.hpp"

#include <algorithm>
#include <bit>

#include "core/random.hpp"

namespace stoker {
namespace {

constexpr std::uint64_t kRounds = 8;

// A Feistel network on very few bits favours some orders. Walking a larger domain evens that out.
constexpr unsigned kLeastHalfBits = 4;

unsigned half_bits_for(std::int64_t size) {
  const auto greatest = static_cast<std::uint64_t>(size - 1);
  const auto bits = static_cast<unsigned>(64 - std::countl_zero(greatest));
  return std::max(kLeastHalfBits, (bits + 1) / 2);
}

}  // namespace

// A Feistel network permutes a power of four; applying it until the result is in range permutes
// any size (cycle walking: Black and Rogaway, 2002).
std::int64_t permute(std::uint64_t key, std::int64_t size, std::int64_t value) {
  const unsigned half_bits = half_bits_for(size);
  const std::uint64_t mask = (std::uint64_t{1} << half_bits) - 1;
  auto walked = static_cast<std::uint64_t>(value);
  for (;;) {
    std::uint64_t left = walked >> half_bits;
    std::uint64_t right = walked & mask;
    for (std::uint64_t round = 0; round < kRounds; ++round) {
      // Addition, unlike exclusive or, also reaches the odd permutations.
      const std::uint64_t mixed = (left + mix(mix(key + round) ^ right)) & mask;
      left = right;
      right = mixed;
    }
    walked = left << half_bits | right;
    if (walked < static_cast<std::uint64_t>(size)) return static_cast<std::int64_t>(walked);
  }
}

}  // namespace stoker
