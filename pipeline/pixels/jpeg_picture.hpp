#pragma once

// What the packed forms of sequential and progressive JPEG have in common.

#include <algorithm>
#include <cstdint>

#include "base/tensor/image.hpp"

namespace stoker {

/// Longer than any coded block, so that a block that starts in the scan needs no bounds check.
constexpr std::uint32_t kScanPadding = 288;

/// With this limit, the position of any bit fits in an int.
constexpr std::uint32_t kMostScanBytes = 1U << 27U;

/// The GPU makes this many pixels of a row at once.
constexpr int kPixelsTogether = 8;

/// As in a DHT segment.
struct HuffmanTable {
  std::uint8_t counts[16];  ///< Of the codes of 1, 2, ... bits.
  std::uint8_t symbols[256];
};

/// For each component, row by row.
using QuantTables = std::uint16_t[3][64];

struct JpegPicture {
  Extent size;
  Rect window;         ///< The pixels to decode.
  int components = 0;  ///< 1 for gray, 3 for YCbCr.
  Extent luma;         ///< The luma blocks across and down an MCU, 1 or 2. Cb and Cr have one each.

  /// Whether all its numbers are in range. The other functions require that.
  [[nodiscard]] bool is_sound() const {
    const auto is_within = [](int value, int most) { return value >= 1 && value <= most; };
    const auto holds = [&](int length, Interval part) {
      return is_within(length, 65535) && !part.empty() && Interval{0, length}.covers(part);
    };
    const int most_luma = components == 1 ? 1 : 2;
    return holds(size.width, window.x) && holds(size.height, window.y) &&
           (components == 1 || components == 3) && is_within(luma.width, most_luma) &&
           is_within(luma.height, most_luma);
  }

  [[nodiscard]] Extent mcus() const { return squares_of(luma); }

  /// A component's blocks, without those that only fill an MCU.
  [[nodiscard]] Extent blocks(int component) const {
    return squares_of(pixels_per_sample(component));
  }

  /// The window, widened to multiples of kPixelsTogether across.
  [[nodiscard]] Rect pixels() const {
    constexpr int kEach = kPixelsTogether;
    return {{window.x.begin / kEach * kEach, (window.x.end + kEach - 1) / kEach * kEach}, window.y};
  }

  /// The blocks that those pixels are made from. None for a component that the picture lacks.
  [[nodiscard]] Rect needed_blocks(int component) const {
    if (component >= components) return {};
    const auto under = [](Interval part, int factor, int length) {
      const int margin = factor - 1;  // Chroma is interpolated.
      const int first = std::max((part.begin / factor) - margin, 0);
      const int last = std::min(((part.end - 1) / factor) + margin, (length - 1) / factor);
      return Interval{first / 8, (last / 8) + 1};
    };
    const Extent factors = pixels_per_sample(component);
    return {under(pixels().x, factors.width, size.width),
            under(pixels().y, factors.height, size.height)};
  }

 private:
  [[nodiscard]] Extent pixels_per_sample(int component) const {
    return component == 0 ? Extent{1, 1} : luma;
  }

  [[nodiscard]] Extent squares_of(Extent factors) const {
    return {((size.width - 1) / (8 * factors.width)) + 1,
            ((size.height - 1) / (8 * factors.height)) + 1};
  }
};

}  // namespace stoker
