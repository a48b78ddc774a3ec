#include <algorithm>

#include "base/text/text.hpp"
#include "pipeline/plan/field_builder.hpp"

namespace stoker {
namespace {

/// torchvision truncates the side that it derives.
Extent with_short_side(Extent image, std::int64_t short_side, std::optional<int> max_size) {
  std::int64_t long_side =
      short_side * std::max(image.width, image.height) / std::min(image.width, image.height);
  if (max_size && long_side > *max_size) {
    short_side = std::max<std::int64_t>(1, *max_size * short_side / long_side);
    long_side = *max_size;
  }
  const auto longer = static_cast<int>(std::min<std::int64_t>(long_side, kMaxSide + 1));
  const auto shorter = static_cast<int>(short_side);
  return image.width <= image.height ? Extent{shorter, longer} : Extent{longer, shorter};
}

void compile_resize(const Resize& op, FieldBuilder& field) {
  const Extent size = field.extent_of(op.size);
  const ResampleFilter filter = field.filter_of(op.interpolation);
  if (op.size.values.size() == 2) {
    if (op.max_size) field.refuse("max_size", "it applies only when size is one number");
    field.move_pixels(size, [=](Geometry& image, Random&) { image.resample(size, filter); });
    return;
  }
  if (op.max_size && *op.max_size <= size.width) {
    field.refuse("max_size",
                 fmt::format("expected more than size, {}, found {}", size.width, *op.max_size));
  }
  field.move_pixels(std::nullopt, [=, max_size = op.max_size](Geometry& image, Random&) {
    image.resample(with_short_side(image.extent(), size.width, max_size), filter);
  });
}

}  // namespace

const OpKind<Resize> kinds::kResize{
    .summary = "Resizes to (height, width), or the shorter side to a length.",
    .traits = {.moves = OpTraits::Moves::resize, .ragged_axes = 2},
    .compile = compile_resize,
};

}  // namespace stoker
