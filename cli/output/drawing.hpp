#pragma once

// Marks on a picture. Whatever falls outside the picture is left out.

#include <array>
#include <cstdint>
#include <string_view>

#include "cli/output/picture.hpp"

namespace stoker::cli {

using Paint = std::array<std::uint8_t, Picture::kChannels>;

/// One of a few bright colours, which differs for neighbouring numbers.
Paint paint_for(std::int64_t number);

/// The pixels from `left` and `top` up to, but without, `right` and `bottom`.
struct Area {
  int left = 0;
  int top = 0;
  int right = 0;
  int bottom = 0;
};

void fill(Picture& picture, Area area, Paint paint);

/// Draws along the inside of the area's edges.
void frame(Picture& picture, Area area, Paint paint);

void dot(Picture& picture, int x, int y, Paint paint);

/// Writes black capitals on a coloured strip, just above the area if there is room.
void caption(Picture& picture, Area area, std::string_view text, Paint paint);

}  // namespace stoker::cli
