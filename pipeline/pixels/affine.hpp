#pragma once

// The matrices of warps. Angles are in degrees, within 360 of 0.

#include "pipeline/pixels/effects/effect.hpp"

namespace stoker {

struct Point {
  double x = 0;
  double y = 0;
};

inline Point middle_of(Extent size) { return {size.width / 2.0, size.height / 2.0}; }

/// An anticlockwise rotation, with the same matrix as Pillow's `rotate`.
class Rotation {
 public:
  /// Takes about a microsecond.
  explicit Rotation(double degrees);

  /// Sets the matrix of a warp.
  void apply_to(Effect& warp, Point centre) const;

 private:
  double cosine_;
  double sine_;
};

/// Shears, rotates clockwise, scales and shifts, with the same matrix as torchvision's `affine`.
struct Affine {
  double degrees = 0;
  Point shift{};
  double scale = 1;
  Point shear{};  ///< Each is an angle within 90 of 0.

  void apply_to(Effect& warp, Point centre) const;
};

}  // namespace stoker
