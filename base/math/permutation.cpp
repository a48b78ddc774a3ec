#include "base/math/permutation.hpp"

#include <algorithm>
#include <bit>
#include <numeric>
#include <utility>
#include <vector>

#include "base/math/random.hpp"

namespace stoker {
namespace {

constexpr std::uint64_t kRounds = 8;

// A Feistel network on very few bits favours some orders, so small sizes use a larger network.
constexpr unsigned kLeastHalfBits = 4;

constexpr std::size_t kLeastTabulated = 1024;

// A Feistel network permutes a power of four; applying it until the result is in range permutes
// any size (cycle walking: Black and Rogaway, 2002).
class Feistel {
 public:
  Feistel(std::uint64_t key, std::int64_t size) : key_(key) {
    const auto greatest = static_cast<std::uint64_t>(size - 1);
    const auto bits = static_cast<unsigned>(64 - std::countl_zero(greatest));
    half_bits_ = std::max(kLeastHalfBits, (bits + 1) / 2);
  }

  /// Each round depends on the one before, so the CPU is faster with several values at a time.
  void apply(std::span<std::uint64_t> values) const {
    if (is_tabulated_) {
      look_up(values);
      return;
    }
    const std::uint64_t mask = (std::uint64_t{1} << half_bits_) - 1;
    for (std::uint64_t round = 0; round < kRounds; ++round) {
      const std::uint64_t key = mix(key_ + round);
      for (std::uint64_t& value : values) {
        const std::uint64_t right = value & mask;
        // Addition, unlike exclusive or, also reaches the odd permutations.
        value = right << half_bits_ | (((value >> half_bits_) + mix(key ^ right)) & mask);
      }
    }
  }

  /// From now on, looks the rounds' results up in a table, if that pays. It is several times as
  /// fast, so it does for many values, or for a key that this thread keeps using.
  void tabulate_for(std::size_t values) {
    if (half_bits_ > kMostTabulatedBits) return;
    Table& known = table();
    if (std::exchange(known.last_key, key_) != key_) known.values_with_last_key = 0;
    known.values_with_last_key += values;
    if (values < kLeastTabulated && known.values_with_last_key >> half_bits_ == 0) return;
    is_tabulated_ = true;
    if (known.key == key_ && known.results.size() == kRounds << half_bits_) return;
    known.key = key_;
    known.results.clear();
    for (std::uint64_t round = 0; round < kRounds; ++round) {
      const std::uint64_t key = mix(key_ + round);
      for (std::uint64_t right = 0; right >> half_bits_ == 0; ++right) {
        known.results.push_back(static_cast<std::uint16_t>(mix(key ^ right)));
      }
    }
  }

 private:
  static constexpr unsigned kMostTabulatedBits = 16;

  struct Table {
    std::uint64_t key = 0;
    std::vector<std::uint16_t> results;  ///< Round after round.
    std::uint64_t last_key = 0;
    std::size_t values_with_last_key = 0;
  };

  static Table& table() {
    thread_local Table last;
    return last;
  }

  void look_up(std::span<std::uint64_t> values) const {
    const std::span<const std::uint16_t> results = table().results;
    const unsigned bits = half_bits_;
    const std::uint64_t mask = (std::uint64_t{1} << bits) - 1;
    // Two rounds at a time leave each half in its place.
    for (std::uint64_t round = 0; round < kRounds; round += 2) {
      const auto first = results.subspan(round << bits);
      const auto second = results.subspan((round + 1) << bits);
      for (std::uint64_t& value : values) {
        const std::uint64_t left = ((value >> bits) + first[value & mask]) & mask;
        value = left << bits | ((value + second[left]) & mask);
      }
    }
  }

  bool is_tabulated_ = false;
  std::uint64_t key_;
  unsigned half_bits_ = 0;
};

}  // namespace

std::int64_t permute(std::uint64_t key, std::int64_t size, std::int64_t value) {
  const Feistel network(key, size);
  auto walked = static_cast<std::uint64_t>(value);
  for (;;) {
    network.apply({&walked, 1});
    if (std::cmp_less(walked, size)) return static_cast<std::int64_t>(walked);
  }
}

void permute(std::uint64_t key, std::int64_t size, std::span<std::int64_t> values) {
  Feistel network(key, size);
  network.tabulate_for(values.size());
  std::vector<std::uint64_t> pending(values.begin(), values.end());  // Not yet below `size`.
  std::vector<std::size_t> origins(values.size());  // Where each belongs in `values`.
  std::iota(origins.begin(), origins.end(), 0);
  while (!pending.empty()) {
    network.apply(pending);
    std::size_t left = 0;
    for (std::size_t i = 0; i < pending.size(); ++i) {
      const std::uint64_t walked = pending[i];
      values[origins[i]] = static_cast<std::int64_t>(walked);
      pending[left] = walked;
      origins[left] = origins[i];
      left += std::cmp_less(walked, size) ? 0U : 1U;
    }
    pending.resize(left);
  }
}

}  // namespace stoker
