#pragma once

// torchvision's detection ops compute their sizes and places in float32, which decides where a
// result is truncated. These do the same.

#include <algorithm>
#include <array>

#include "base/math/random.hpp"
#include "base/tensor/image.hpp"

namespace stoker {

/// In [0, 1), with 24 bits, as `torch.rand` gives.
inline float draw_fraction(Random& random) {
  return static_cast<float>(random.bits() >> 40U) * 0x1p-24F;
}

inline float draw_factor(std::array<double, 2> range, Random& random) {
  return static_cast<float>(range[0]) +
         (draw_fraction(random) * static_cast<float>(range[1] - range[0]));
}

/// `length * factor`, truncated. A result that is too long for any image stays too long.
inline int scaled_length(int length, float factor) {
  return static_cast<int>(std::min(static_cast<float>(length) * factor, 2.0F * kMaxSide));
}

}  // namespace stoker
