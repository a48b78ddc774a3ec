#pragma once

// The effects that map whole colours. Pillow's HSV has 8 bits a channel, and mixes float and
// double: each of its roundings is kept here.

#include "base/tensor/color.hpp"
#include "pipeline/pixels/effects/effect.hpp"

namespace stoker {

STOKER_HOST_DEVICE inline int luma_of(Color<1> gray) { return gray[0]; }

STOKER_HOST_DEVICE inline int luma_of(Color<3> rgb) {
  return luma(static_cast<unsigned>(rgb[0]), static_cast<unsigned>(rgb[1]),
              static_cast<unsigned>(rgb[2]));
}

STOKER_HOST_DEVICE inline Color<3> saturated(Color<3> rgb, float factor) {
  const int gray = luma_of(rgb);
  for (int c = 0; c < 3; ++c) rgb[c] = enhanced(gray, rgb[c], factor);
  return rgb;
}

STOKER_HOST_DEVICE inline float ratio_of(int part, int whole) {
  return static_cast<float>(part) / static_cast<float>(whole);
}

/// The hue of a colour that is not gray. Its greatest level is `value`, and its least is `value -
/// chroma`.
STOKER_HOST_DEVICE inline int hue_of(Color<3> rgb, int value, int chroma) {
  const bool red = rgb[0] == value;
  const bool green = !red && rgb[1] == value;
  const double centre = red ? 0 : green ? 2 : 4;
  const float towards = ratio_of(value - (red ? rgb[2] : green ? rgb[0] : rgb[1]), chroma);
  const float away = ratio_of(value - (red ? rgb[1] : green ? rgb[2] : rgb[0]), chroma);
  const double turns = (static_cast<float>(centre + towards - away) / 6.0) + 1;
  return static_cast<int>(static_cast<float>(turns >= 1 ? turns - 1 : turns) * 255.0);
}

STOKER_HOST_DEVICE inline Color<3> hue_turned(Color<3> rgb, int turn) {
  int value = rgb[0];
  int least = rgb[0];
  for (int c = 1; c < 3; ++c) {
    value = rgb[c] > value ? rgb[c] : value;
    least = rgb[c] < least ? rgb[c] : least;
  }
  if (value == least) return rgb;
  const int sixths = 6 * ((hue_of(rgb, value, value - least) + turn) & 255);
  const float saturation = ratio_of(static_cast<int>(ratio_of(value - least, value) * 255.0), 255);

  // In each sixth of the circle, one channel falls or rises between the other two.
  const int sector = sixths / 255 % 6;
  const float along = ratio_of(sixths % 255, 255);
  const double drop = sector % 2 == 1 ? saturation * along : saturation * (1.0 - along);
  // NOLINTBEGIN(bugprone-incorrect-roundings): these are not negative, and far from 0.5 - ulp.
  const int middle = static_cast<int>((value * (1 - drop)) + 0.5);
  const int low = static_cast<int>((value * (1.0 - saturation)) + 0.5);
  // NOLINTEND(bugprone-incorrect-roundings)
  for (int c = 0; c < 3; ++c) {
    const int past = (sector + 6 - (2 * c)) % 6;
    rgb[c] = past == 0 || past == 5 ? value : past == 1 || past == 4 ? middle : low;
  }
  return rgb;
}

STOKER_HOST_DEVICE inline Color<3> reordered(Color<3> rgb, const std::uint32_t* order) {
  Color<3> result{};
  for (int c = 0; c < 3; ++c) result[c] = order[c] == 0 ? rgb[0] : order[c] == 1 ? rgb[1] : rgb[2];
  return result;
}

}  // namespace stoker
