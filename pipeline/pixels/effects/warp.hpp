#pragma once

// Pillow's affine transform: the nearest pixel in 16.16 fixed point, or else taps in double, whose
// sum is rounded down. Every read is inside the image, whatever the matrix.

#include <cmath>

#include "pipeline/pixels/effects/effect.hpp"

namespace stoker {

template <int Channels>
class Warp {
 public:
  STOKER_HOST_DEVICE Warp(const Effect& effect, Pixels<Channels> in)
      : in_(in), across_(effect.matrix), down_(effect.matrix + 3), fill_(effect.values[0]) {}

  [[nodiscard]] STOKER_HOST_DEVICE Color<Channels> nearest(int x, int y) const {
    const std::int64_t column = across_.pixel(x, y);
    const std::int64_t row = down_.pixel(x, y);
    if (column < 0 || column >= in_.size.width || row < 0 || row >= in_.size.height) return fill();
    return Color<Channels>::load(in_.at(static_cast<int>(column), static_cast<int>(row)));
  }

  /// From `Taps` by `Taps` pixels: 2 for bilinear, 4 for bicubic.
  template <int Taps>
  [[nodiscard]] STOKER_HOST_DEVICE Color<Channels> interpolated(int x, int y) const {
    const double u = across_.point(x, y);
    const double v = down_.point(x, y);
    if (!(u >= 0 && u < in_.size.width && v >= 0 && v < in_.size.height)) return fill();
    const double left = std::floor(u - 0.5);
    const double top = std::floor(v - 0.5);
    const int first_column = static_cast<int>(left) + 1 - (Taps / 2);
    const int first_row = static_cast<int>(top) + 1 - (Taps / 2);
    Color<Channels> color{};
    for (int c = 0; c < Channels; ++c) {
      double rows[std::size_t{Taps}];
      for (int j = 0; j < Taps; ++j) {
        int taps[std::size_t{Taps}];
        for (int i = 0; i < Taps; ++i) {
          taps[i] = in_.at(inside(first_column + i, in_.size.width),
                           inside(first_row + j, in_.size.height))[c];
        }
        rows[j] = between(taps, u - 0.5 - left);
      }
      color[c] = level_of(between(rows, v - 0.5 - top));
    }
    return color;
  }

 private:
  /// A row of the matrix.
  class Coordinate {
   public:
    STOKER_HOST_DEVICE explicit Coordinate(const double* row)
        : by_x_(row[0]),
          by_y_(row[1]),
          origin_(row[2]),
          fixed_by_x_(fixed(by_x_)),
          fixed_by_y_(fixed(by_y_)),
          fixed_first_(fixed(origin_ + (by_x_ * 0.5) + (by_y_ * 0.5))) {}

    [[nodiscard]] STOKER_HOST_DEVICE double point(int x, int y) const {
      return (by_x_ * (x + 0.5)) + (by_y_ * (y + 0.5)) + origin_;
    }
    [[nodiscard]] STOKER_HOST_DEVICE std::int64_t pixel(int x, int y) const {
      return (fixed_first_ + (fixed_by_x_ * x) + (fixed_by_y_ * y)) >> 16;
    }

   private:
    STOKER_HOST_DEVICE static std::int64_t fixed(double value) {
      return static_cast<std::int64_t>(std::floor((value * 65536) + 0.5));
    }

    double by_x_;
    double by_y_;
    double origin_;
    std::int64_t fixed_by_x_;
    std::int64_t fixed_by_y_;
    std::int64_t fixed_first_;
  };

  STOKER_HOST_DEVICE static int inside(int at, int length) {
    return at < 0 ? 0 : at < length ? at : length - 1;
  }

  template <class T>
  STOKER_HOST_DEVICE static double between(const T (&at)[2], double t) {
    return at[0] + ((at[1] - at[0]) * t);
  }

  /// Keys' cubic with a = -1, between the middle two.
  template <class T>
  STOKER_HOST_DEVICE static double between(const T (&at)[4], double t) {
    const double square = (2 * (at[0] - at[1])) + at[2] - at[3];
    const double cube = at[1] - at[0] - at[2] + at[3];
    return at[1] + (t * ((at[2] - at[0]) + (t * (square + (t * cube)))));
  }

  [[nodiscard]] STOKER_HOST_DEVICE Color<Channels> fill() const {
    Color<Channels> color{};
    for (int c = 0; c < Channels; ++c) color[c] = static_cast<int>(fill_ >> (8 * c) & 0xffU);
    return color;
  }

  Pixels<Channels> in_;
  Coordinate across_;
  Coordinate down_;
  std::uint32_t fill_;
};

}  // namespace stoker
