#pragma once

// The elements of a finished image, on host and device.

#include <cstdint>
#include <type_traits>

#include "base/tensor/float_bits.hpp"

namespace stoker {

enum class Encoding : std::uint8_t { bytes, float16, bfloat16, float32 };

template <Encoding Of>
using BitsOf =
    std::conditional_t<Of == Encoding::bytes, std::uint8_t,
                       std::conditional_t<Of == Encoding::float32, std::uint32_t, std::uint16_t>>;

// These two take any encoding but `bytes`.

STOKER_HOST_DEVICE inline std::uint32_t encoded(Encoding encoding, float value) {
  if (encoding == Encoding::float16) return float16_bits(value);
  return encoding == Encoding::bfloat16 ? bfloat16_bits(value) : float32_bits(value);
}

STOKER_HOST_DEVICE inline float decoded(Encoding encoding, std::uint32_t bits) {
  if (encoding == Encoding::float32) return float32_value(bits);
  const auto half = static_cast<std::uint16_t>(bits);
  return encoding == Encoding::bfloat16 ? bfloat16_value(half) : float16_value(half);
}

/// Calls `visit` with the encoding as a constant.
template <class Visit>
auto with_encoding(Encoding encoding, const Visit& visit) {
  using E = Encoding;
  if (encoding == E::bytes) return visit(std::integral_constant<E, E::bytes>());
  if (encoding == E::float16) return visit(std::integral_constant<E, E::float16>());
  if (encoding == E::bfloat16) return visit(std::integral_constant<E, E::bfloat16>());
  return visit(std::integral_constant<E, E::float32>());
}

}  // namespace stoker
