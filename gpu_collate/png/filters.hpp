#pragma once

// PNG's five filters, undone on the four bytes of a word at once.

#include <cstdint>

#include "base/math/host_device.hpp"

namespace stoker::gpu::png {

constexpr std::uint32_t kTopBits = 0x80808080;

STOKER_HOST_DEVICE inline std::uint32_t byte_sums(std::uint32_t a, std::uint32_t b) {
  return ((a & ~kTopBits) + (b & ~kTopBits)) ^ ((a ^ b) & kTopBits);
}

/// Rounded down.
STOKER_HOST_DEVICE inline std::uint32_t byte_means(std::uint32_t a, std::uint32_t b) {
  return (a & b) + ((a ^ b) >> 1U & ~kTopBits);
}

/// 255 in each byte where `a` is at most `b`, and 0 in the others.
STOKER_HOST_DEVICE inline std::uint32_t bytes_at_most(std::uint32_t a, std::uint32_t b) {
#ifdef __CUDA_ARCH__
  return __vcmpleu4(a, b);
#else
  const std::uint32_t by_low_bits = (b | kTopBits) - (a & ~kTopBits);
  return ((((~a & b) | (~(a ^ b) & by_low_bits)) & kTopBits) >> 7U) * 255;
#endif
}

STOKER_HOST_DEVICE inline std::uint32_t choose(std::uint32_t mask, std::uint32_t where_set,
                                               std::uint32_t elsewhere) {
  return (where_set & mask) | (elsewhere & ~mask);
}

STOKER_HOST_DEVICE inline std::uint32_t byte_distances(std::uint32_t a, std::uint32_t b) {
#ifdef __CUDA_ARCH__
  return __vabsdiffu4(a, b);
#else
  const std::uint32_t in_order = bytes_at_most(a, b);
  return choose(in_order, b, a) - choose(in_order, a, b);
#endif
}

/// Whichever of the three is nearest to left + above - corner, and the first of them in a tie.
STOKER_HOST_DEVICE inline std::uint32_t paeth(std::uint32_t left, std::uint32_t above,
                                              std::uint32_t corner) {
  const std::uint32_t to_left = byte_distances(above, corner);
  const std::uint32_t to_above = byte_distances(left, corner);
  const std::uint32_t prefers_left = bytes_at_most(to_left, to_above);
  // The corner can win only if it lies between the other two, and then this is its distance.
  const std::uint32_t to_corner = byte_distances(to_left, to_above);
  const std::uint32_t corner_is_outside = bytes_at_most(byte_distances(left, above), to_corner);
  const std::uint32_t corner_loses =
      bytes_at_most(choose(prefers_left, to_left, to_above), to_corner | corner_is_outside);
  return choose(corner_loses, choose(prefers_left, left, above), corner);
}

constexpr std::uint32_t kLastFilter = 4;

/// What a filter has subtracted. The rows of a warp have different filters, so it does not branch.
STOKER_HOST_DEVICE inline std::uint32_t prediction(std::uint32_t filter, std::uint32_t left,
                                                   std::uint32_t above, std::uint32_t corner) {
  const std::uint32_t mean = byte_means(left, above);
  const std::uint32_t simple = filter == 3 ? mean : filter == 2 ? above : filter == 1 ? left : 0;
  return choose(filter == kLastFilter ? ~0U : 0U, paeth(left, above, corner), simple);
}

}  // namespace stoker::gpu::png
