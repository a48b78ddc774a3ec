#pragma once

// Counter-based randomness. Everything here decides bytes, so it uses integer and basic IEEE
// arithmetic only, and must never change: golden digests guard it.

#include <array>
#include <cstdint>
#include <string_view>

namespace stoker {

/// The finaliser of SplitMix64 (Steele, Lea and Flood, 2014): a bijection that mixes every bit.
constexpr std::uint64_t mix(std::uint64_t x) {
  x = (x ^ (x >> 30U)) * 0xbf58476d1ce4e5b9;
  x = (x ^ (x >> 27U)) * 0x94d049bb133111eb;
  return x ^ (x >> 31U);
}

/// A 64-bit hash of a sequence of numbers and strings. Not cryptographic.
class Hash {
 public:
  Hash& add(std::uint64_t value) {
    state_ = mix(state_ + 0x9e3779b97f4a7c15) ^ value;
    return *this;
  }
  Hash& add(std::string_view text);

  [[nodiscard]] std::uint64_t value() const { return mix(state_); }

 private:
  std::uint64_t state_ = 0;
};

/// Philox4x32-10 (Salmon, Moraes, Dror and Shaw, 2011).
std::array<std::uint32_t, 4> philox(std::array<std::uint32_t, 4> counter, std::uint64_t key);

/// The draws of one op on one sample. Streams that differ in key, epoch or position are
/// independent.
class Random {
 public:
  Random(std::uint64_t key, std::int64_t epoch, std::int64_t position);

  std::uint64_t bits();

  /// In [0, 1).
  double uniform();
  double uniform(double low, double high) { return low + ((high - low) * uniform()); }

  /// Uniform in the logarithm, for 0 < low <= high.
  double log_uniform(double low, double high);

  /// In [0, count), for count > 0, without bias.
  std::int64_t below(std::int64_t count);

 private:
  std::uint64_t key_;
  std::array<std::uint32_t, 4> counter_;
};

/// Python's `round`, for a value that fits.
std::int64_t round_half_even(double value);

}  // namespace stoker
