#include "data/codecs/image/image_format.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/system/faults.hpp"

namespace stoker {

Extent checked_extent(std::uint32_t width, std::uint32_t height, const Limits& limits) {
  if (width == 0 || height == 0) {
    throw BadData(fmt::format("the image is {} x {} pixels, so it is empty", width, height));
  }
  if (std::cmp_greater(std::max(width, height), kMaxSide)) {
    throw BadData(
        fmt::format("the image is {} x {} pixels, and no side may be longer than {}, whatever "
                    "limits.image_pixels allows",
                    width, height, kMaxSide));
  }
  if (std::int64_t{width} * height > limits.image_pixels) {
    throw BadData(fmt::format("the image is {} x {} pixels, more than limits.image_pixels ({})",
                              width, height, limits.image_pixels));
  }
  return {static_cast<int>(width), static_cast<int>(height)};
}

}  // namespace stoker
