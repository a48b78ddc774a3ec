#include "pipeline/plan/frame.hpp"

#include <algorithm>

namespace stoker {
namespace {

constexpr int kLongestFrameSide = UINT16_MAX;

Frame::Side side_of(const Axis& axis) {
  const auto step = static_cast<std::int16_t>(axis.step);
  if (axis.shown.empty()) return {.step = step};
  return {static_cast<std::uint16_t>(axis.shown.begin), static_cast<std::uint16_t>(axis.shown.end),
          static_cast<std::uint16_t>(axis.origin + (axis.step * axis.shown.begin)), step};
}

Axis axis_of(Frame::Side side, Interval part) {
  Axis axis{kLongestFrameSide, kLongestFrameSide, part.size(), 0, side.step < 0 ? -1 : 1, {}};
  const Interval shown{std::max<int>(side.begin, part.begin), std::min<int>(side.end, part.end)};
  if (shown.empty()) return axis;
  axis.origin = side.first + (axis.step * (part.begin - side.begin));
  axis.shown = {shown.begin - part.begin, shown.end - part.begin};
  return axis;
}

}  // namespace

std::optional<Frame> Frame::of(const Pass& pass) {
  if (pass.border != Border::none || pass.x.resamples() || pass.y.resamples() ||
      std::max({pass.x.in, pass.y.in, pass.x.out, pass.y.out}) > kLongestFrameSide) {
    return std::nullopt;
  }
  return Frame{side_of(pass.x), side_of(pass.y), pass.fill};
}

Pass Frame::pass_for(Rect part) const {
  return {axis_of(x, part.x), axis_of(y, part.y), fill, ResampleFilter::nearest};
}

}  // namespace stoker
