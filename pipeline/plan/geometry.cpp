#include "pipeline/plan/geometry.hpp"

#include <algorithm>
#include <stdexcept>

#include "base/system/faults.hpp"
#include "base/text/text.hpp"

namespace stoker {
namespace {

Axis whole_axis(int in, int scaled) { return {in, scaled, scaled, 0, 1, {0, scaled}}; }

Interval overlap(Interval a, Interval b) {
  const Interval both{std::max(a.begin, b.begin), std::min(a.end, b.end)};
  return both.empty() ? Interval{} : both;
}

void narrow(Axis& axis, Interval to) {
  axis.out = to.size();
  axis.shown = overlap({axis.shown.begin - to.begin, axis.shown.end - to.begin}, {0, axis.out});
  axis.origin = axis.shown.empty() ? 0 : axis.origin + (axis.step * to.begin);
}

/// Whether the axis shows its whole input and nothing else, perhaps mirrored.
bool is_whole(const Axis& axis) { return !axis.resamples() && !axis.pads() && axis.out == axis.in; }

Interval input_with_border(const Axis& axis, Border border, Interval shown) {
  Interval input{axis.in, 0};
  for (int i = shown.begin; i < shown.end; ++i) {
    const int at = axis.source_of(i, border);
    input = {std::min(input.begin, at), std::max(input.end, at + 1)};
  }
  return input;
}

Interval input_of(const Axis& axis, ResampleFilter filter, Border border, Interval output) {
  const Interval shown = overlap(axis.shown, output);
  if (shown.empty()) return {};
  if (border != Border::none) return input_with_border(axis, border, shown);
  const int first = axis.origin + (axis.step * shown.begin);
  const int last = axis.origin + (axis.step * (shown.end - 1));
  const Resampler resampler(axis, filter);
  return {resampler.reach(std::min(first, last)).begin, resampler.reach(std::max(first, last)).end};
}

bool well_formed(const Axis& axis, Border border) {
  const auto is_side = [](int length) { return length >= 1 && length <= kMaxSide; };
  if (!is_side(axis.in) || !is_side(axis.scaled) || !is_side(axis.out) ||
      (axis.step != 1 && axis.step != -1) || axis.origin < -2 * kMaxSide ||
      axis.origin > 2 * kMaxSide || axis.shown.begin < 0 || axis.shown.end < axis.shown.begin ||
      axis.shown.end > axis.out) {
    return false;
  }
  if (border != Border::none) return !axis.resamples();
  const Interval scaled{0, axis.scaled};
  return axis.shown.empty() || (scaled.contains(axis.origin + (axis.step * axis.shown.begin)) &&
                                scaled.contains(axis.origin + (axis.step * (axis.shown.end - 1))));
}

}  // namespace

void Geometry::reset(Extent extent, std::int64_t max_pixels) {
  max_pixels_ = max_pixels;
  require_size(extent.width, extent.height);
  passes_.assign(
      1, {whole_axis(extent.width, extent.width), whole_axis(extent.height, extent.height)});
}

void Geometry::window(Rect rect, std::uint32_t fill, PaddingMode mode) {
  require_size(rect.x.size(), rect.y.size());
  publish({.form = Motion::Form::window, .rect = rect, .padding = mode},
          {rect.x.size(), rect.y.size()});
  const Rect image = Rect::whole(extent());
  if (!image.x.covers(rect.x) || !image.y.covers(rect.y)) {
    if (mode != PaddingMode::constant) {
      extend(rect, static_cast<Border>(mode));
      return;
    }
    const Pass& last = passes_.back();
    const bool has_other_fill = (last.x.pads() || last.y.pads()) && last.fill != fill;
    if (has_other_fill) begin_pass(extent(), ResampleFilter::nearest);
    passes_.back().fill = fill;
  }
  narrow(passes_.back().x, rect.x);
  narrow(passes_.back().y, rect.y);
}

void Geometry::extend(Rect rect, Border border) {
  const Pass& last = passes_.back();
  if (last.border != Border::none || !is_whole(last.x) || !is_whole(last.y)) {
    begin_pass(extent(), ResampleFilter::nearest);
  }
  const auto widen = [](Axis& axis, Interval to) {
    axis.origin += axis.step * to.begin;
    axis.out = to.size();
    axis.shown = {0, axis.out};
  };
  Pass& pass = passes_.back();
  pass.border = border;
  widen(pass.x, rect.x);
  widen(pass.y, rect.y);
}

void Geometry::mirror(Direction direction) {
  publish({.form = Motion::Form::mirror, .direction = direction}, extent());
  Axis& axis = direction == Direction::across ? passes_.back().x : passes_.back().y;
  if (axis.shown.empty()) return;
  axis.origin += axis.step * (axis.out - 1);
  axis.step = -axis.step;
  axis.shown = {axis.out - axis.shown.end, axis.out - axis.shown.begin};
}

void Geometry::resample(Extent to, ResampleFilter filter) {
  const Extent from = extent();
  if (to.width == from.width && to.height == from.height) return;
  publish({.form = Motion::Form::resample}, to);
  // A pass resamples rows and then columns. For a very tall image Pillow uses the opposite order,
  // which takes two passes here.
  if (from.height > std::int64_t{100} * from.width && to.height < from.height) {
    begin_pass({from.width, to.height}, filter);
  }
  begin_pass(to, filter);
}

std::span<const Box> Geometry::boxes() const {
  return leader_ != nullptr && leader_->boxes ? leader_->boxes() : std::span<const Box>();
}

void Geometry::crop_to_centres(Rect rect) {
  window(rect);
  if (leader_ != nullptr) leader_->transform.motions.back().needs_centres = true;
}

void Geometry::repeat(const Motion& motion, ResampleFilter filter, std::uint32_t fill) {
  switch (motion.form) {
    case Motion::Form::window: window(motion.rect, fill, motion.padding); break;
    case Motion::Form::mirror: mirror(motion.direction); break;
    case Motion::Form::resample: resample(motion.to, filter); break;
    case Motion::Form::warp: throw std::logic_error("a warp cannot be fused into a pass");
  }
}

void Geometry::publish(Motion motion, Extent to) {
  if (leader_ == nullptr) return;
  motion.from = extent();
  motion.to = to;
  leader_->transform.motions.push_back(motion);
}

void Geometry::begin_pass(Extent to, ResampleFilter filter) {
  const Extent from = extent();
  require_size(to.width, std::max(from.height, to.height));
  passes_.push_back(
      {whole_axis(from.width, to.width), whole_axis(from.height, to.height), 0, filter});
}

void Geometry::require_size(std::int64_t width, std::int64_t height) const {
  if (width <= kMaxSide && height <= kMaxSide && width * height <= max_pixels_) return;
  throw BadData(fmt::format("the image would be {}, which is past limits.sample_bytes",
                            format_size(width, height)));
}

Rect input_of(const Pass& pass, Rect output) {
  const Rect input{input_of(pass.x, pass.filter, pass.border, output.x),
                   input_of(pass.y, pass.filter, pass.border, output.y)};
  return input.empty() ? Rect{} : input;
}

bool only_crops(const Pass& pass) {
  const auto crops = [](const Axis& axis) {
    return !axis.resamples() && !axis.pads() && axis.step == 1;
  };
  return pass.border == Border::none && crops(pass.x) && crops(pass.y);
}

bool well_formed(const Pass& pass) {
  return pass.filter <= ResampleFilter::lanczos && pass.border <= Border::symmetric &&
         well_formed(pass.x, pass.border) && well_formed(pass.y, pass.border);
}

std::size_t table_bytes(const Pass& pass) {
  return (table_entries(pass.x, pass.filter) + table_entries(pass.y, pass.filter)) * sizeof(int);
}

}  // namespace stoker
