#pragma once

// The work that mixup or cutmix does on one tensor of one batch. Shared by host and device.

#include <cstddef>
#include <cstdint>

#include "pipeline/pixels/encoding.hpp"

namespace stoker {

/// Some of a batch's rows. It is small enough to be a kernel's argument.
struct RowSet {
  static constexpr int kMostRows = 16384;

  std::uint32_t words[kMostRows / 32] = {};
  int end = 0;  ///< The row after the last in the set.

  /// Rows are added in order.
  void add(int row) {
    words[row / 32] |= 1U << (row % 32);
    end = row + 1;
  }
  [[nodiscard]] bool contains(int row) const { return (words[row / 32] >> (row % 32) & 1U) != 0; }
};

/// Mixes each of `rows` with the original contents of the row before it, and the first with the
/// last.
struct Mix {
  std::size_t offset = 0;  ///< Where the tensor starts in the batch's buffer.

  /// With `bytes`, elements are copied from the other row. Floats become a weighted sum of the two.
  Encoding encoding = Encoding::bytes;
  float own_weight = 0;
  float other_weight = 0;

  // The part of each row that changes is `planes` times `lines` runs of `run` elements. Positions
  // and strides count elements too.
  std::size_t row_stride = 0;
  std::size_t first = 0;
  std::size_t run = 0;
  std::size_t lines = 1;
  std::size_t line_stride = 0;
  std::size_t planes = 1;
  std::size_t plane_stride = 0;

  RowSet rows{};

  [[nodiscard]] STOKER_HOST_DEVICE std::size_t runs() const { return planes * lines; }
  [[nodiscard]] STOKER_HOST_DEVICE std::size_t start_of(std::size_t number) const {
    return first + (number / lines * plane_stride) + (number % lines * line_stride);
  }
};

/// Each product and the sum are rounded to the encoding, as PyTorch's tensors of it do.
template <Encoding Of>
STOKER_HOST_DEVICE BitsOf<Of> mixed([[maybe_unused]] BitsOf<Of> own,
                                    [[maybe_unused]] float own_weight, BitsOf<Of> other,
                                    [[maybe_unused]] float other_weight) {
  if constexpr (Of == Encoding::bytes) {
    return other;
  } else {
    const auto share = [](BitsOf<Of> bits, float weight) {
      return decoded(Of, encoded(Of, decoded(Of, bits) * weight));
    };
    const float sum = share(other, other_weight) + share(own, own_weight);
    // Processors differ in the bits of the NaN that they make.
    const bool is_nan = (float32_bits(sum) & kFloatMagnitude) > kFloatInfinity;
    return static_cast<BitsOf<Of>>(
        encoded(Of, float32_value(either(is_nan, 0x7fc00000, float32_bits(sum)))));
  }
}

}  // namespace stoker
