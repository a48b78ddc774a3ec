#pragma once

// Floats as bits, on host and device. Narrowing rounds to nearest even.

#include <cstdint>
#include <cstring>

#include "base/math/host_device.hpp"

namespace stoker {

constexpr std::uint32_t kFloatMagnitude = 0x7fffffff;
constexpr std::uint32_t kFloatInfinity = 0x7f800000;

STOKER_HOST_DEVICE inline std::uint32_t float32_bits(float value) {
  std::uint32_t bits = 0;
  std::memcpy(&bits, &value, sizeof bits);
  return bits;
}

STOKER_HOST_DEVICE inline float float32_value(std::uint32_t bits) {
  float value = 0;
  std::memcpy(&value, &bits, sizeof value);
  return value;
}

/// `value / 2^shift`, rounded to nearest even.
STOKER_HOST_DEVICE inline std::uint32_t round_shift(std::uint32_t value, std::uint32_t shift) {
  return (value + (1U << (shift - 1)) - 1 + (value >> shift & 1U)) >> shift;
}

STOKER_HOST_DEVICE inline std::uint16_t bfloat16_bits(float value) {
  const std::uint32_t word = float32_bits(value);
  const bool is_nan = (word & kFloatMagnitude) > kFloatInfinity;
  return static_cast<std::uint16_t>(is_nan ? 0x7fc0 : round_shift(word, 16));
}

STOKER_HOST_DEVICE inline float bfloat16_value(std::uint16_t bits) {
  return float32_value(std::uint32_t{bits} << 16U);
}

/// Selects `when ? one : other` without a branch, so that the compiler can vectorise the loop.
STOKER_HOST_DEVICE inline std::uint32_t either(bool when, std::uint32_t one, std::uint32_t other) {
  return other ^ ((one ^ other) & (0U - static_cast<std::uint32_t>(when)));
}

STOKER_HOST_DEVICE inline std::uint16_t float16_bits(float value) {
  const std::uint32_t word = float32_bits(value);
  const std::uint32_t magnitude = word & kFloatMagnitude;
  const auto exponent = static_cast<int>(magnitude >> 23U) - 127;
  // A subnormal half is a multiple of 2^-24, as are floats near 0.5, so adding 0.5 rounds it.
  const std::uint32_t subnormal =
      float32_bits(float32_value(magnitude) + 0.5F) - float32_bits(0.5F);
  const std::uint32_t normal = round_shift(magnitude - ((127U - 15) << 23U), 13);
  const std::uint32_t beyond = either(magnitude > kFloatInfinity, 0x7e00, 0x7c00);
  const std::uint32_t half =
      either(exponent >= 16, beyond, either(exponent >= -14, normal, subnormal));
  return static_cast<std::uint16_t>((word >> 16U & 0x8000U) | half);
}

STOKER_HOST_DEVICE inline float float16_value(std::uint16_t bits) {
  const std::uint32_t exponent = bits >> 10U & 0x1fU;
  const std::uint32_t fraction = bits & 0x3ffU;
  const std::uint32_t subnormal = float32_bits(static_cast<float>(bits & 0x3ff) * 0x1p-24F);
  const std::uint32_t normal =
      either(exponent == 0x1f, 0xff, exponent + 127 - 15) << 23U | fraction << 13U;
  return float32_value((bits & 0x8000U) << 16U | either(exponent == 0, subnormal, normal));
}

}  // namespace stoker
