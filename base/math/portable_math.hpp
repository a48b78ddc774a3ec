#pragma once

// libm's results differ between builds in the last bit. These series are the same everywhere, since
// frexp, ldexp and floor are exact. The bytes of batches depend on them: never change them.

#include <cmath>
#include <cstdint>

#include "base/math/host_device.hpp"

namespace stoker {

constexpr double kLn2 = 0.693147180559945309417;  // NOLINT(modernize-use-std-numbers): C++17

/// For a finite x > 0.
template <class Real>
STOKER_HOST_DEVICE Real portable_log(Real x) {
  constexpr int last_power = sizeof(Real) == sizeof(float) ? 13 : 35;
  int exponent = 0;
  const Real fraction = std::frexp(x, &exponent);
  const Real z = (fraction - 1) / (fraction + 1);
  Real sum = 0;
  for (int k = last_power; k >= 1; k -= 2) sum = (sum * z * z) + (1 / static_cast<Real>(k));
  return (2 * z * sum) + (static_cast<Real>(exponent) * static_cast<Real>(kLn2));
}

/// For x within a billion of 0.
STOKER_HOST_DEVICE inline double portable_exp(double x) {
  const double twos = std::floor((x / kLn2) + 0.5);
  const double rest = x - (twos * kLn2);
  double sum = 1;
  for (int k = 14; k >= 1; --k) sum = 1 + (sum * rest / k);
  return std::ldexp(sum, static_cast<int>(twos));
}

constexpr double kPi = 3.141592653589793238463;  // NOLINT(modernize-use-std-numbers): C++17

/// For x within a hundred of 0, where it is right to about the last bit.
STOKER_HOST_DEVICE inline double portable_sin(double x) {
  // Pi in two parts. The first has 33 bits, so its multiples are exact.
  constexpr double pi_high = 3.14159265346825122833;  // NOLINT(modernize-use-std-numbers)
  constexpr double pi_low = 1.21542010130123844986e-10;
  const double half_turns = std::floor((x / kPi) + 0.5);
  const double rest = (x - (half_turns * pi_high)) - (half_turns * pi_low);
  const double square = rest * rest;
  // The reciprocals of 21!, 19!, ... 3!. Dividing instead would take several times as long.
  constexpr double terms[] = {1 / 51090942171709440000.0,
                              1 / 121645100408832000.0,
                              1 / 355687428096000.0,
                              1 / 1307674368000.0,
                              1 / 6227020800.0,
                              1 / 39916800.0,
                              1 / 362880.0,
                              1 / 5040.0,
                              1 / 120.0,
                              1 / 6.0};
  double sum = 0;
  for (const double term : terms) sum = term - (sum * square);
  const double sine = rest - (rest * square * sum);
  return static_cast<int>(half_turns) % 2 == 0 ? sine : -sine;
}

/// The finaliser of SplitMix64 (Steele, Lea and Flood, 2014): a bijection that mixes every bit.
STOKER_HOST_DEVICE constexpr std::uint64_t mix(std::uint64_t x) {
  x = (x ^ (x >> 30U)) * 0xbf58476d1ce4e5b9;
  x = (x ^ (x >> 27U)) * 0x94d049bb133111eb;
  return x ^ (x >> 31U);
}

}  // namespace stoker
