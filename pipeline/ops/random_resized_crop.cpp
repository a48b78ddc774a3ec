#include <algorithm>
#include <cmath>

#include "pipeline/plan/field_builder.hpp"

namespace stoker {
namespace {

constexpr int kTries = 10;

int rounded(double length) {
  return static_cast<int>(round_half_even(std::min<double>(length, kMaxSide + 1)));
}

/// When no try fits: the largest centred window whose shape is in range.
Rect fallback(Extent image, const std::array<double, 2>& ratio) {
  const double shape = static_cast<double>(image.width) / image.height;
  Extent crop = image;
  if (shape < ratio[0]) crop.height = std::max(1, rounded(image.width / ratio[0]));
  if (shape > ratio[1]) crop.width = std::max(1, rounded(image.height * ratio[1]));
  const int left = (image.width - crop.width) / 2;
  const int top = (image.height - crop.height) / 2;
  return {{left, left + crop.width}, {top, top + crop.height}};
}

Rect draw_window(const RandomResizedCrop& op, Extent image, Random& random) {
  const double whole = static_cast<double>(image.width) * image.height;
  for (int attempt = 0; attempt < kTries; ++attempt) {
    const double area = whole * random.uniform(op.scale[0], op.scale[1]);
    const double ratio = random.log_uniform(op.ratio[0], op.ratio[1]);
    // IEEE 754 has sqrt round correctly, so it is the same everywhere.
    const int width = rounded(std::sqrt(area * ratio));
    const int height = rounded(std::sqrt(area / ratio));
    if (width < 1 || width > image.width || height < 1 || height > image.height) continue;
    return draw_position({width, height}, image, random);
  }
  return fallback(image, op.ratio);
}

void compile_random_resized_crop(const RandomResizedCrop& op, FieldBuilder& field) {
  const Extent size = field.extent_of(op.size);
  field.require_range("scale", op.scale, 0, 1e6);
  if (op.scale[1] == 0) field.refuse("scale", "the greatest must be more than 0");
  field.require_range("ratio", op.ratio, 1e-6, 1e6);
  const FilterChoice filters = field.filters_of(op.interpolation);
  field.move_pixels(size, [=](Geometry& image, Random& random) {
    image.window(draw_window(op, image.extent(), random));
    image.resample(size, filters.draw(random));
  });
}

}  // namespace

const OpKind<RandomResizedCrop> kinds::kRandomResizedCrop{
    .summary = "Resizes a random window to `size`.",
    .traits = {.moves = OpTraits::Moves::crop_or_flip, .ragged_axes = 2},
    .compile = compile_random_resized_crop,
};

}  // namespace stoker
