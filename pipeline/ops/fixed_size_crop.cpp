#include "pipeline/ops/float_draws.hpp"
#include "pipeline/plan/field_builder.hpp"

namespace stoker {
namespace {

void compile_fixed_size_crop(const FixedSizeCrop& op, FieldBuilder& field) {
  const Extent size = field.extent_of(op.size);
  const std::uint32_t fill = field.fill_of(op.fill);
  field.note_padding(op.padding_mode);
  field.move_pixels(size, [=, mode = op.padding_mode](Geometry& image, Random& random) {
    // torchvision's recipe uses one draw for both axes.
    const float along = draw_fraction(random);
    const int left = scaled_length(std::max(image.extent().width - size.width, 0), along);
    const int top = scaled_length(std::max(image.extent().height - size.height, 0), along);
    image.window({{left, left + size.width}, {top, top + size.height}}, fill, mode);
  });
}

}  // namespace

const OpKind<FixedSizeCrop> kinds::kFixedSizeCrop{
    .summary = "Crops at a drawn place, or pads the right and the bottom, to reach `size`.",
    .traits = {.moves = OpTraits::Moves::crop_or_flip, .ragged_axes = 2, .stages = true},
    .compile = compile_fixed_size_crop,
};

}  // namespace stoker
