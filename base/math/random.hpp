#pragma once

// Counter-based randomness. The bytes of batches depend on everything here, so it uses only integer
// and basic IEEE arithmetic, and must never change. Golden digests in the tests check that.

#include <array>
#include <cstdint>
#include <string_view>

#include "base/math/portable_math.hpp"
#include "stoker/random.hpp"

namespace stoker {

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

/// From Beta(alpha, alpha), for an alpha from 1e-6 to 1e6.
double symmetric_beta(double alpha, Random& random);

/// Python's `round`, for a value that fits.
std::int64_t round_half_even(double value);

}  // namespace stoker
