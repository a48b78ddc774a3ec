#pragma once

// An object's outline, from which its mask is drawn: polygons, or COCO's run lengths. The masks are
// those of pycocotools, pixel for pixel.

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "base/tensor/image.hpp"

namespace stoker::detection {

/// Parts, one after another. Each is a tag, a count, and that many numbers.
using Outline = std::span<const std::int32_t>;

/// Appends parts to an outline. Its functions throw BadData.
class OutlineWriter {
 public:
  explicit OutlineWriter(std::vector<std::int32_t>& outline) : outline_(outline) {}

  /// x and y of each corner, in pixels.
  void add_polygon(std::span<const double> corners);

  /// The lengths of alternate runs of 0 and 1, down each column in turn.
  void add_runs(Extent size, std::span<const double> runs);

  /// The same, as the text that `pycocotools.mask.encode` gives.
  void add_coded_runs(Extent size, std::string_view text);

 private:
  std::vector<std::int32_t>& outline_;
};

/// A mask that is being drawn, which may lie turned in memory.
struct MaskView {
  Extent size;
  std::uint8_t* origin = nullptr;  ///< The pixel (0, 0).
  std::ptrdiff_t across = 0;
  std::ptrdiff_t down = 0;
};

/// Sets the pixels inside any part to 1. Throws BadData.
void draw_outline(Outline outline, const MaskView& mask);

}  // namespace stoker::detection
