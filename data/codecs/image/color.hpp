#pragma once

// Conversions between modes, with the rounding of Pillow's `convert`.

#include <cstdint>

#include "base/tensor/color.hpp"

namespace stoker {

/// Red from cyan, and so on. Both inputs are inverted, as Adobe stores them: 255 means no ink.
constexpr std::uint8_t light_from_ink(unsigned ink, unsigned black) {
  return static_cast<std::uint8_t>(black - ((((255 - ink) * black) + 127) / 255));
}

/// Stores a colour in a pixel of 3 channels or of 1.
inline void store_color(std::uint8_t red, std::uint8_t green, std::uint8_t blue,
                        std::uint8_t* pixel, int channels) {
  if (channels == 1) {
    pixel[0] = luma(red, green, blue);
  } else {
    pixel[0] = red;
    pixel[1] = green;
    pixel[2] = blue;
  }
}

}  // namespace stoker
