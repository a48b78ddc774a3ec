#include "pipeline/plan/coordinates.hpp"

#include <algorithm>
#include <tuple>
#include <utility>

namespace stoker {
namespace {

using MovedPoint = std::pair<float, float>;

float real(int number) { return static_cast<float>(number); }

/// Where a warp takes a point. Its matrix maps the other way.
MovedPoint warped(const std::array<double, 6>& m, float x, float y) {
  const double determinant = (m[0] * m[4]) - (m[1] * m[3]);
  const double u = x - m[2];
  const double v = y - m[5];
  return {static_cast<float>(((m[4] * u) - (m[1] * v)) / determinant),
          static_cast<float>(((m[0] * v) - (m[3] * u)) / determinant)};
}

/// torchvision mirrors a box's edges to `width - x`, but takes a keypoint for the number of a
/// pixel, which goes to `width - 1 - x`. `inset` is that 0 or 1.
MovedPoint moved(const Motion& motion, float x, float y, int inset) {
  const auto ratio = [](int to, int from) { return static_cast<float>(1.0 * to / from); };
  switch (motion.form) {
    case Motion::Form::window:
      return {x - real(motion.rect.x.begin), y - real(motion.rect.y.begin)};
    case Motion::Form::mirror:
      if (motion.direction == Direction::across) return {real(motion.from.width - inset) - x, y};
      return {x, real(motion.from.height - inset) - y};
    case Motion::Form::resample:
      return {x * ratio(motion.to.width, motion.from.width),
              y * ratio(motion.to.height, motion.from.height)};
    case Motion::Form::warp: break;
  }
  return warped(motion.matrix, x, y);
}

void clamp_box(Box& box, Extent size) {
  for (float* const x : {&box.left, &box.right}) *x = std::clamp(*x, 0.0F, real(size.width));
  for (float* const y : {&box.top, &box.bottom}) *y = std::clamp(*y, 0.0F, real(size.height));
}

void move_box(const Motion& motion, Box& box) {
  if (motion.needs_centres && !box.has_centre_in(motion.rect)) box.is_dropped = true;
  const auto [x0, y0] = moved(motion, box.left, box.top, 0);
  const auto [x1, y1] = moved(motion, box.right, box.top, 0);
  const auto [x2, y2] = moved(motion, box.left, box.bottom, 0);
  const auto [x3, y3] = moved(motion, box.right, box.bottom, 0);
  std::tie(box.left, box.right) = std::minmax({x0, x1, x2, x3});
  std::tie(box.top, box.bottom) = std::minmax({y0, y1, y2, y3});
  const float whole = box.area();
  clamp_box(box, motion.to);
  const bool may_cut = motion.form == Motion::Form::window || motion.form == Motion::Form::warp;
  if (may_cut && whole > 0) box.visible *= box.area() / whole;
}

}  // namespace

Box box_from(std::span<const float, 4> numbers, BoxFormat format) {
  const float a = numbers[0];
  const float b = numbers[1];
  const float c = numbers[2];
  const float d = numbers[3];
  switch (format) {
    case BoxFormat::xyxy: break;
    case BoxFormat::xywh: return {a, b, a + c, b + d};
    case BoxFormat::cxcywh: return {a - (c / 2), b - (d / 2), a - (c / 2) + c, b - (d / 2) + d};
    case BoxFormat::yxyx: return {b, a, d, c};
  }
  return {a, b, c, d};
}

std::array<float, 4> numbers_of(const Box& box, BoxFormat format) {
  switch (format) {
    case BoxFormat::xyxy: break;
    case BoxFormat::xywh: return {box.left, box.top, box.width(), box.height()};
    case BoxFormat::cxcywh:
      return {(box.left + box.right) / 2, (box.top + box.bottom) / 2, box.width(), box.height()};
    case BoxFormat::yxyx: return {box.top, box.left, box.bottom, box.right};
  }
  return {box.left, box.top, box.right, box.bottom};
}

void move_boxes(const Transform& transform, std::span<Box> boxes) {
  for (Box& box : boxes) {
    clamp_box(box, transform.original);
    for (const Motion& motion : transform.motions) move_box(motion, box);
  }
}

void move_points(const Transform& transform, std::span<float> numbers, std::size_t stride) {
  for (const Motion& motion : transform.motions) {
    const bool may_hide =
        stride > 2 && (motion.form == Motion::Form::window || motion.form == Motion::Form::warp);
    for (std::size_t at = 0; at < numbers.size(); at += stride) {
      const auto [x, y] = moved(motion, numbers[at], numbers[at + 1], 1);
      numbers[at] = x;
      numbers[at + 1] = y;
      const bool is_inside =
          x >= 0 && x < real(motion.to.width) && y >= 0 && y < real(motion.to.height);
      if (may_hide && !is_inside) numbers[at + 2] = 0;
    }
  }
}

}  // namespace stoker
