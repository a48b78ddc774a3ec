#pragma once

#include <cstddef>
#include <cstdint>

#include "base/math/host_device.hpp"

namespace stoker {

/// The longest side of an image, before or after any op. The sum of a few sides fits an int.
constexpr int kMaxSide = 1 << 24;

struct Extent {
  int width = 0;
  int height = 0;
};

/// The half-open range [begin, end) along one axis.
struct Interval {
  int begin = 0;
  int end = 0;

  [[nodiscard]] STOKER_HOST_DEVICE int size() const { return end - begin; }
  [[nodiscard]] STOKER_HOST_DEVICE bool empty() const { return end <= begin; }
  [[nodiscard]] STOKER_HOST_DEVICE bool contains(int at) const { return at >= begin && at < end; }
  [[nodiscard]] bool covers(Interval other) const {
    return other.empty() || (begin <= other.begin && other.end <= end);
  }
};

struct Rect {
  Interval x;
  Interval y;

  static Rect whole(Extent extent) { return {{0, extent.width}, {0, extent.height}}; }
  [[nodiscard]] bool empty() const { return x.empty() || y.empty(); }
};

/// The part `rect` of a picture, as rows of interleaved uint8 channels. Owns nothing.
struct ImageView {
  std::uint8_t* data = nullptr;  ///< The top left pixel of `rect`.
  Rect rect;
  int channels = 0;

  [[nodiscard]] STOKER_HOST_DEVICE std::size_t pitch() const {
    return static_cast<std::size_t>(rect.x.size()) * static_cast<std::size_t>(channels);
  }
  [[nodiscard]] std::size_t bytes() const {
    return pitch() * static_cast<std::size_t>(rect.y.size());
  }

  /// The pixel at (x, y) of the whole picture.
  [[nodiscard]] STOKER_HOST_DEVICE std::uint8_t* at(int x, int y) const {
    return data + (static_cast<std::size_t>(y - rect.y.begin) * pitch()) +
           (static_cast<std::ptrdiff_t>(x - rect.x.begin) * channels);
  }
};

}  // namespace stoker
