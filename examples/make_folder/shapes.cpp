#include "shapes.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

namespace {

using std::numbers::pi;

double length(double x, double y) { return std::sqrt((x * x) + (y * y)); }

/// The angle to the nearest of `spokes` evenly spread spokes, one of which points up.
double angle_to_spoke(double x, double y, int spokes) {
  return std::abs(std::remainder(std::atan2(x, -y), 2 * pi / spokes));
}

double cross(double x, double y) {
  const double along = std::max(std::abs(x), std::abs(y));
  const double across = std::min(std::abs(x), std::abs(y));
  return std::max(along - 0.92, across - 0.3);
}

double flower(double x, double y) {
  const double angle = angle_to_spoke(x, y, 6);
  const double radius = length(x, y);
  const double petal = length((radius * std::cos(angle)) - 0.68, radius * std::sin(angle)) - 0.31;
  return std::min(petal, radius - 0.27);
}

double heart(double x, double y) {
  // A square on its corner, with a disc on each upper side.
  const double square = (std::abs(x) + std::abs(y - 0.12) - 0.76) / std::numbers::sqrt2;
  return std::min(square, length(std::abs(x) - 0.38, y + 0.26) - 0.537);
}

double moon(double x, double y) {
  return std::max(length(x, y) - 0.95, 0.78 - length(x - 0.45, y + 0.15));
}

double ring(double x, double y) { return std::abs(length(x, y) - 0.72) - 0.22; }

double square(double x, double y) {
  return length(std::max(std::abs(x) - 0.6, 0.0), std::max(std::abs(y) - 0.6, 0.0)) - 0.14;
}

double star(double x, double y) {
  return (length(x, y) * std::sin(angle_to_spoke(x, y, 5) + 0.38)) - std::sin(0.38);
}

double triangle(double x, double y) {
  return (length(x, y) * std::cos(angle_to_spoke(x, -y, 3))) - 0.5;
}

}  // namespace

std::span<const Shape> shapes() {
  static constexpr auto all = std::to_array<Shape>({{"cross", cross},
                                                    {"flower", flower},
                                                    {"heart", heart},
                                                    {"moon", moon},
                                                    {"ring", ring},
                                                    {"square", square},
                                                    {"star", star},
                                                    {"triangle", triangle}});
  return all;
}
