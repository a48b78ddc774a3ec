#pragma once

#include <cstdint>
#include <vector>

#include "shapes.hpp"

/// 8-bit RGB, row by row.
struct Image {
  unsigned width = 0;
  unsigned height = 0;
  std::vector<std::uint8_t> values{};
};

/// A few of one shape over a gradient. The seed picks the size, the colours and the places.
Image paint_scene(const Shape& shape, unsigned seed);
