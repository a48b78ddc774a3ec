#include "stoker/dtype.hpp"

#include <bit>

#include "stoker/errors.hpp"

namespace stoker {
namespace {

/// `value / 2^shift`, rounded to nearest even.
std::uint32_t round_shift(std::uint32_t value, std::uint32_t shift) {
  return (value + (1U << (shift - 1)) - 1 + (value >> shift & 1U)) >> shift;
}

constexpr std::uint32_t kMagnitude = 0x7fffffff;
constexpr std::uint32_t kInfinity = 0x7f800000;

}  // namespace

std::size_t size_of(DType dtype) {
  switch (dtype) {
    case DType::uint8:
    case DType::int8: return 1;
    case DType::uint16:
    case DType::int16:
    case DType::float16:
    case DType::bfloat16: return 2;
    case DType::uint32:
    case DType::int32:
    case DType::float32: return 4;
    case DType::uint64:
    case DType::int64:
    case DType::float64: return 8;
  }
  throw Error("not a dtype");
}

BFloat16 BFloat16::from_float(float value) {
  const auto word = std::bit_cast<std::uint32_t>(value);
  if ((word & kMagnitude) > kInfinity) return {0x7fc0};
  return {static_cast<std::uint16_t>(round_shift(word, 16))};
}

BFloat16::operator float() const { return std::bit_cast<float>(std::uint32_t{bits} << 16U); }

Float16 Float16::from_float(float value) {
  const auto word = std::bit_cast<std::uint32_t>(value);
  const std::uint32_t magnitude = word & kMagnitude;
  const std::uint32_t exponent = magnitude >> 23U;
  std::uint32_t half = 0;
  if (magnitude > kInfinity) {
    half = 0x7e00;
  } else if (exponent >= 127 + 16) {
    half = 0x7c00;
  } else if (exponent >= 127 - 14) {
    half = round_shift(magnitude - ((127U - 15) << 23U), 13);
  } else if (exponent >= 127 - 25) {  // Subnormal: a multiple of 2^-24.
    half = round_shift((magnitude & 0x7fffffU) | 0x800000U, 126 - exponent);
  }
  return {static_cast<std::uint16_t>((word >> 16U & 0x8000U) | half)};
}

Float16::operator float() const {
  const std::uint32_t exponent = bits >> 10U & 0x1fU;
  const std::uint32_t fraction = bits & 0x3ffU;
  const std::uint32_t widened = exponent == 0x1f ? 0xff : exponent + 127 - 15;
  const float magnitude = exponent == 0 ? static_cast<float>(fraction) * 0x1p-24F
                                        : std::bit_cast<float>(widened << 23U | fraction << 13U);
  return (bits & 0x8000U) != 0 ? -magnitude : magnitude;
}

}  // namespace stoker
