#pragma once

#include <span>
#include <string_view>

/// A class of pictures.
struct Shape {
  std::string_view name;

  /// About how far a point is outside the shape; negative inside. It fits the unit circle.
  double (*distance)(double x, double y);
};

std::span<const Shape> shapes();
