#pragma once

#include <cstdint>
#include <span>

#include "pipeline/pixels/effects/effect.hpp"

namespace stoker {

/// Runs effects on a whole image of 1 or 3 channels, which it overwrites, and writes the result as
/// `convert_pixels` does, or as uint8 if there is no `lookup`. `canvas` has `canvas_bytes`.
void apply_effects(std::span<const Effect> effects, const ImageView& image, std::uint8_t* canvas,
                   const PixelFormat& format, std::span<const std::uint32_t> lookup,
                   std::uint8_t* out);

/// Warps a whole image into `out` by taking the nearest pixel, so its elements may be of any type.
/// `in.channels` counts a pixel's bytes, and `fill` has that many.
void warp_nearest(std::span<const double, 6> matrix, const ImageView& in, const std::uint8_t* fill,
                  std::uint8_t* out);

}  // namespace stoker
