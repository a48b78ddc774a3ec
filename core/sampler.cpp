#include "core/sampler.hpp"

#include <algorithm>
#include <bit>

#include "core/random.hpp"

namespace stoker {
namespace {

constexpr std::uint64_t kRounds = 8;

// A Feistel network on very few bits favours some orders. Walking a larger domain evens that out.
constexpr unsigned kLeastHalfBits = 4;

unsigned half_bits_for(std::int64_t samples) {
  const auto greatest = static_cast<std::uint64_t>(samples - 1);
  const auto bits = static_cast<unsigned>(64 - std::countl_zero(greatest));
  return std::max(kLeastHalfBits, (bits + 1) / 2);
}

}  // namespace

Sampler::Sampler(std::int64_t samples, bool shuffle, std::uint64_t seed)
    : samples_(samples),
      shuffle_(shuffle),
      order_key_(Hash().add(seed).add("order").value()),
      replacement_key_(Hash().add(seed).add("replacement").value()),
      half_bits_(half_bits_for(samples)) {}

// A Feistel network permutes a power of four; applying it until the result is in range permutes
// the samples (cycle walking: Black and Rogaway, 2002).
std::int64_t Sampler::at(Place place) const {
  if (!shuffle_) return place.position;
  const std::uint64_t key =
      Hash().add(order_key_).add(static_cast<std::uint64_t>(place.epoch)).value();
  const std::uint64_t mask = (std::uint64_t{1} << half_bits_) - 1;
  auto value = static_cast<std::uint64_t>(place.position);
  for (;;) {
    std::uint64_t left = value >> half_bits_;
    std::uint64_t right = value & mask;
    for (std::uint64_t round = 0; round < kRounds; ++round) {
      // Addition, unlike exclusive or, also reaches the odd permutations.
      const std::uint64_t mixed = (left + mix(mix(key + round) ^ right)) & mask;
      left = right;
      right = mixed;
    }
    value = left << half_bits_ | right;
    if (value < static_cast<std::uint64_t>(samples_)) return static_cast<std::int64_t>(value);
  }
}

std::int64_t Sampler::replacement(Place place, int attempt) const {
  const auto key = Hash().add(replacement_key_).add(static_cast<std::uint64_t>(attempt)).value();
  return Random(key, place.epoch, place.position).below(samples_);
}

}  // namespace stoker
