#pragma once

// Makes a batch's int32 and int64 tensors from narrow integers. The CPU and the GPU both run this.

#include <cstddef>
#include <cstdint>

#include "base/math/host_device.hpp"

namespace stoker {

struct Widening {
  /// The bytes of each integer that is read: 1 for uint8, 2 for uint16 and 4 for int32. With 0,
  /// nothing is read, and the result counts up from 0.
  std::uint8_t from = 0;

  /// The bytes of each integer that is written: 4 for int32 and 8 for int64. 0 means no widening.
  std::uint8_t to = 0;

  [[nodiscard]] STOKER_HOST_DEVICE bool is_set() const { return to != 0; }

  [[nodiscard]] std::size_t bytes_read(std::size_t written) const {
    return is_set() ? written / to * from : written;
  }
};

template <class From, class To>
STOKER_HOST_DEVICE inline void widen_each(const std::uint8_t* in, To* __restrict__ out,
                                          std::size_t count, std::size_t first,
                                          std::size_t stride) {
  const auto* const from = reinterpret_cast<const From*>(in);
  for (std::size_t i = first; i < count; i += stride) out[i] = from[i];
}

template <class To>
STOKER_HOST_DEVICE inline void widen_to(int from, const std::uint8_t* in, To* out,
                                        std::size_t count, std::size_t first, std::size_t stride) {
  if (from == 1) {
    widen_each<std::uint8_t>(in, out, count, first, stride);
  } else if (from == 2) {
    widen_each<std::uint16_t>(in, out, count, first, stride);
  } else if (from == 4) {
    widen_each<std::int32_t>(in, out, count, first, stride);
  } else {
    for (std::size_t i = first; i < count; i += stride) out[i] = static_cast<To>(i);
  }
}

/// Sets every `stride`-th integer from `first` on, among the `bytes` at `out`. `in` and `out` are
/// aligned for their integers, and do not overlap.
STOKER_HOST_DEVICE inline void widen(Widening widening, const std::uint8_t* in, std::uint8_t* out,
                                     std::size_t bytes, std::size_t first, std::size_t stride) {
  if (widening.to == 4) {
    widen_to(widening.from, in, reinterpret_cast<std::int32_t*>(out), bytes / 4, first, stride);
  } else {
    widen_to(widening.from, in, reinterpret_cast<std::int64_t*>(out), bytes / 8, first, stride);
  }
}

}  // namespace stoker
