#include "pipeline/plan/field_builder.hpp"

namespace stoker {
namespace {

/// torchvision rounds half to even when it crops, and gives the far side the odd pixel of padding.
Interval centre(int side, int crop) {
  const int begin =
      crop > side ? -((crop - side) / 2) : static_cast<int>(round_half_even((side - crop) / 2.0));
  return {begin, begin + crop};
}

void compile_center_crop(const CenterCrop& op, FieldBuilder& field) {
  const Extent size = field.extent_of(op.size);
  const std::uint32_t fill = field.fill_of(0);
  field.move_pixels(size, [=](Geometry& image, Random&) {
    const Extent whole = image.extent();
    image.window({centre(whole.width, size.width), centre(whole.height, size.height)}, fill);
  });
}

}  // namespace

const OpKind<CenterCrop> kinds::kCenterCrop{
    .summary = "Crops the centre.",
    .traits = {.moves = OpTraits::Moves::crop_or_flip, .ragged_axes = 2},
    .compile = compile_center_crop,
};

}  // namespace stoker
