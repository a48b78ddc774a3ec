#pragma once

#include <cmath>
#include <cstdint>

#include "base/math/portable_math.hpp"

namespace stoker {

/// Draw `number` of a stream from the standard normal distribution, by Marsaglia's polar method on
/// SplitMix64. Unlike `Random`, any thread can make any draw, and cheaply.
STOKER_HOST_DEVICE inline float normal_noise(std::uint64_t seed, int number) {
  constexpr std::uint64_t step = 0x9e3779b97f4a7c15;
  for (std::uint64_t state = seed + (step * static_cast<std::uint64_t>(number));;) {
    state = mix(state + step);
    const float x = static_cast<float>(static_cast<std::int32_t>(state)) * 0x1p-31F;
    const float y = static_cast<float>(static_cast<std::int32_t>(state >> 32U)) * 0x1p-31F;
    const float square = (x * x) + (y * y);
    if (square > 0 && square < 1) return x * std::sqrt(-2 * portable_log(square) / square);
  }
}

}  // namespace stoker
