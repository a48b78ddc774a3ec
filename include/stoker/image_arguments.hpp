#pragma once

// The types of the arguments that image ops share.

#include <array>
#include <cstdint>
#include <span>
#include <string_view>

#include "stoker/arguments.hpp"

namespace stoker {

/// `unchanged` keeps palette indices, alpha and 16 bits, as a mask needs.
enum class ImageMode : std::uint8_t { rgb, gray, unchanged };

/// `random` draws bilinear or bicubic each time, as timm does. Only `RandomResizedCrop` and
/// `TimmRandAugment` take it. `lanczos` is only for the ops that resize.
enum class Interpolation : std::uint8_t { bilinear, bicubic, nearest, random, lanczos };

/// What padding shows: a constant, the nearest pixel, or the image mirrored. `symmetric` repeats
/// the outermost pixel in the mirror image, and `reflect` does not.
enum class PaddingMode : std::uint8_t { constant, edge, reflect, symmetric };

/// `channels_last` has the shape of `nchw` and the memory order of `nhwc`.
enum class Layout : std::uint8_t { nchw, nhwc, channels_last };

inline std::span<const std::string_view> names_of(ImageMode /*tag*/) {
  static constexpr auto names = std::to_array<std::string_view>({"rgb", "gray", "unchanged"});
  return names;
}
inline std::span<const std::string_view> names_of(Interpolation /*tag*/) {
  static constexpr auto names =
      std::to_array<std::string_view>({"bilinear", "bicubic", "nearest", "random", "lanczos"});
  return names;
}
inline std::span<const std::string_view> names_of(PaddingMode /*tag*/) {
  static constexpr auto names =
      std::to_array<std::string_view>({"constant", "edge", "reflect", "symmetric"});
  return names;
}
inline std::span<const std::string_view> names_of(Layout /*tag*/) {
  static constexpr auto names = std::to_array<std::string_view>({"nchw", "nhwc", "channels_last"});
  return names;
}

/// One number, or `{height, width}`.
using Size = OneOrMore<int>;

}  // namespace stoker
