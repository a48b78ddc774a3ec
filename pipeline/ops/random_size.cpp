// `random_shortest_size` and `scale_jitter`. Where torchvision would fail on a side of 0, it is 1.

#include "base/text/text.hpp"
#include "pipeline/ops/float_draws.hpp"
#include "pipeline/plan/field_builder.hpp"

namespace stoker {
namespace {

void require_sides(std::string_view key, const OneOrMore<int>& sides, const FieldBuilder& field) {
  if (sides.values.empty()) field.refuse(key, "expected a length");
  for (const int side : sides.values) field.require_between(key, side, 1, kMaxSide);
}

void compile_random_shortest_size(const RandomShortestSize& op, FieldBuilder& field) {
  require_sides("min_size", op.min_size, field);
  if (op.max_size) field.require_between("max_size", *op.max_size, 1, kMaxSide);
  const ResampleFilter filter = field.filter_of(op.interpolation);
  field.move_pixels_to_drawn_size([=](Geometry& image, Random& random) {
    const auto [width, height] = image.extent();
    const std::vector<int>& lengths = op.min_size.values;
    double ratio =
        1.0 * lengths[to_size(random.below(std::ssize(lengths)))] / std::min(width, height);
    if (op.max_size) ratio = std::min(ratio, 1.0 * *op.max_size / std::max(width, height));
    const auto scaled = [&](int side) {
      return static_cast<int>(std::clamp(side * ratio, 1.0, 2.0 * kMaxSide));
    };
    image.resample({scaled(width), scaled(height)}, filter);
  });
}

void compile_scale_jitter(const ScaleJitter& op, FieldBuilder& field) {
  const std::vector<int>& sides = op.target_size.values;
  require_sides("target_size", op.target_size, field);
  if (sides.size() > 2) field.refuse("target_size", "expected one number, or a width and a height");
  field.require_range("scale_range", op.scale_range, 1e-6, 1e6);
  const Extent target{sides.front(), sides.back()};
  const ResampleFilter filter = field.filter_of(op.interpolation);
  field.move_pixels_to_drawn_size([=, range = op.scale_range](Geometry& image, Random& random) {
    const auto [width, height] = image.extent();
    const double fit = std::min(1.0 * target.height / height, 1.0 * target.width / width);
    const float ratio = static_cast<float>(fit) * draw_factor(range, random);
    image.resample(
        {std::max(1, scaled_length(width, ratio)), std::max(1, scaled_length(height, ratio))},
        filter);
  });
}

}  // namespace

const OpKind<RandomShortestSize> kinds::kRandomShortestSize{
    .summary = "Resizes the shorter side to a length drawn from a list.",
    .traits = {.moves = OpTraits::Moves::resize, .ragged_axes = 2, .stages = true},
    .compile = compile_random_shortest_size,
};

const OpKind<ScaleJitter> kinds::kScaleJitter{
    .summary = "Resizes to fit `target_size`, times a drawn factor.",
    .traits = {.moves = OpTraits::Moves::resize, .ragged_axes = 2, .stages = true},
    .compile = compile_scale_jitter,
};

}  // namespace stoker
