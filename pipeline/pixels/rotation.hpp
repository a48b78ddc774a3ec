#pragma once

#include "pipeline/pixels/effects/effect.hpp"

namespace stoker {

/// An anticlockwise rotation about an image's centre, with the same matrix as Pillow's `rotate`.
class Rotation {
 public:
  /// Slow, so make each once. `degrees` is within 360 of 0.
  explicit Rotation(double degrees);

  /// Sets the matrix of a warp.
  void apply_to(Effect& warp, Extent size) const;

 private:
  double cosine_;
  double sine_;
};

}  // namespace stoker
