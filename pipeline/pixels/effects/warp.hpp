#pragma once

// Pillow's affine transform: the nearest pixel, or else taps in double, whose sum is rounded down.
// Every read is inside the image, whatever the matrix.

#include <cmath>

#include "pipeline/pixels/effects/effect.hpp"

namespace stoker {

template <int Channels>
class Warp {
 public:
  STOKER_HOST_DEVICE Warp(const Effect& effect, Pixels<Channels> in)
      : in_(in), across_(effect.matrix), down_(effect.matrix + 3), fill_(effect.values[0]) {}

  /// Pillow finds the nearest pixel in 16.16 fixed point, unless the matrix only scales and shifts,
  /// or the coordinates are too large. Then `nearest_in_double` applies.
  [[nodiscard]] STOKER_HOST_DEVICE bool is_in_fixed_point() const {
    if (across_.is_exact() && down_.is_exact()) return true;
    const bool only_scales = across_.by_y() == 0 && down_.by_x() == 0;
    return !only_scales && across_.is_small(in_.size) && down_.is_small(in_.size);
  }

  [[nodiscard]] STOKER_HOST_DEVICE Color<Channels> nearest(int x, int y) const {
    return color_at(across_.pixel(x, y), down_.pixel(x, y));
  }
  [[nodiscard]] STOKER_HOST_DEVICE Color<Channels> nearest_in_double(int x, int y) const {
    return color_at(across_.walked_pixel(x, y), down_.walked_pixel(x, y));
  }

  /// The number of the pixel that one of those two reads, or -1 for the fill. This reads no pixel.
  [[nodiscard]] std::int64_t nearest_number(int x, int y, bool in_fixed_point) const {
    const std::int64_t column = in_fixed_point ? across_.pixel(x, y) : across_.walked_pixel(x, y);
    const std::int64_t row = in_fixed_point ? down_.pixel(x, y) : down_.walked_pixel(x, y);
    if (column < 0 || column >= in_.size.width || row < 0 || row >= in_.size.height) return -1;
    return (row * in_.size.width) + column;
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

    /// The pixel that adding the steps one by one in double leads to. The rounding errors of that
    /// sum matter only next to a pixel's edge, so it is made only there.
    [[nodiscard]] STOKER_HOST_DEVICE std::int64_t walked_pixel(int x, int y) const {
      constexpr double margin = 1e-5;
      double at = point(x, y);
      if (const double part = at - std::floor(at); part < margin || part > 1 - margin) {
        at = origin_ + (by_y_ * 0.5) + (by_x_ * 0.5);
        for (int i = 0; i < y && by_y_ != 0; ++i) at += by_y_;
        for (int i = 0; i < x && by_x_ != 0; ++i) at += by_x_;
      }
      return static_cast<std::int64_t>(std::floor(at));
    }

    [[nodiscard]] STOKER_HOST_DEVICE double by_x() const { return by_x_; }
    [[nodiscard]] STOKER_HOST_DEVICE double by_y() const { return by_y_; }

    /// Whether fixed point loses nothing, as in a flip or a shift.
    [[nodiscard]] STOKER_HOST_DEVICE bool is_exact() const {
      return is_whole(by_x_ * 32768) && is_whole(by_y_ * 32768) && is_whole(origin_ * 32768);
    }

    /// Whether it fits 16.16 fixed point at every corner of an image.
    [[nodiscard]] STOKER_HOST_DEVICE bool is_small(Extent size) const {
      return is_small_at(0, 0) && is_small_at(size.width, 0) && is_small_at(0, size.height) &&
             is_small_at(size.width, size.height);
    }

   private:
    STOKER_HOST_DEVICE static bool is_whole(double value) { return value == std::floor(value); }

    [[nodiscard]] STOKER_HOST_DEVICE bool is_small_at(int x, int y) const {
      return std::fabs((x * by_x_) + (y * by_y_) + origin_) < 32768;
    }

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

  [[nodiscard]] STOKER_HOST_DEVICE Color<Channels> color_at(std::int64_t column,
                                                            std::int64_t row) const {
    if (column < 0 || column >= in_.size.width || row < 0 || row >= in_.size.height) return fill();
    return Color<Channels>::load(in_.at(static_cast<int>(column), static_cast<int>(row)));
  }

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
