#pragma once

// An image that is padded or mirrored, and then resized, takes two passes. The first does not
// resample, so it fits in a record beside the second, and the back end can run both.

#include <cstdint>
#include <optional>

#include "pipeline/pixels/pass.hpp"

namespace stoker {

/// The most pixels that the first pass may make for the second. It bounds the back end's scratch
/// memory, and allows SSD's largest canvas around a picture of COCO's.
constexpr std::int64_t kMostFramePixels = std::int64_t{1} << 23;

/// A pass that only crops, pads with a constant, and mirrors.
struct Frame {
  struct Side {
    std::uint16_t begin = 0;  ///< The output from here to `end` shows the input.
    std::uint16_t end = 0;
    std::uint16_t first = 0;  ///< The input pixel at `begin`.
    std::int16_t step = 0;
  };

  Side x;
  Side y;
  std::uint32_t fill = 0;

  /// None for a pass that does more, or is too large.
  static std::optional<Frame> of(const Pass& pass);

  [[nodiscard]] bool is_used() const { return x.step != 0; }

  /// The pass that makes only this part of the frame's output. It may not be `well_formed`.
  [[nodiscard]] Pass pass_for(Rect part) const;
};

}  // namespace stoker
