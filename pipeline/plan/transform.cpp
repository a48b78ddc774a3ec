#include "pipeline/plan/transform.hpp"

#include <algorithm>
#include <cstdlib>

#include "base/math/random.hpp"
#include "base/system/faults.hpp"
#include "base/text/text.hpp"

namespace stoker {
namespace {

/// Where the two ends of the original lie along one axis of the picture.
struct OriginalEnds {
  double first = 0;
  double last = 0;

  void apply(const Motion& motion, Direction axis) {
    const bool across = axis == Direction::across;
    const double from = across ? motion.from.width : motion.from.height;
    if (motion.form == Motion::Form::window) {
      const int begin = across ? motion.rect.x.begin : motion.rect.y.begin;
      *this = {first - begin, last - begin};
    } else if (motion.form == Motion::Form::resample) {
      const double to = across ? motion.to.width : motion.to.height;
      *this = {first * to / from, last * to / from};
    } else if (motion.form == Motion::Form::mirror && motion.direction == axis) {
      *this = {from - last, from - first};
    }
  }

  [[nodiscard]] int cut_off() const {
    return static_cast<int>(round_half_even(std::clamp(-first, -1e9, 1e9)));
  }
};

}  // namespace

bool Transform::mirrors() const {
  return std::ranges::count(motions, Motion::Form::mirror, &Motion::form) % 2 == 1;
}

std::array<int, 2> Transform::crop_corner() const {
  OriginalEnds x{0, static_cast<double>(original.width)};
  OriginalEnds y{0, static_cast<double>(original.height)};
  for (const Motion& motion : motions) {
    x.apply(motion, Direction::across);
    y.apply(motion, Direction::down);
  }
  return {x.cut_off(), y.cut_off()};
}

void require_same_aspect(Extent size, const Transform& transform) {
  const Extent other = transform.original;
  // This allows for the rounding of each side.
  const std::int64_t skew =
      (std::int64_t{size.width} * other.height) - (std::int64_t{size.height} * other.width);
  if (std::abs(skew) <= std::max(size.width + size.height, other.width + other.height)) return;
  throw BadData(
      fmt::format("a field is {}, and cannot be lined up with the one that it follows, which is {}",
                  format_size(size.width, size.height), format_size(other.width, other.height)));
}

bool Box::has_centre_in(Rect rect) const {
  const auto is_inside = [](float centre, Interval along) {
    return static_cast<float>(along.begin) < centre && centre < static_cast<float>(along.end);
  };
  return is_inside(0.5F * (left + right), rect.x) && is_inside(0.5F * (top + bottom), rect.y);
}

}  // namespace stoker
