// `resize_to_batch_shape` and `size_and_crop`.

#include "pipeline/plan/field_builder.hpp"

namespace stoker {

const OpKind<ResizeToBatchShape> kinds::kResizeToBatchShape{
    .summary = "Resizes and crops to the shape of the picture's group in `batch_shapes`.",
    .traits = {.moves = OpTraits::Moves::crop_or_flip, .ragged_axes = 2},
    .compile = [](const ResizeToBatchShape& /*op*/,
                  FieldBuilder& field) { field.refuse("", "it is not available"); },
};

const OpKind<SizeAndCrop> kinds::kSizeAndCrop{
    .summary = "Gives the followed picture's original size, its crop's corner and its final size.",
    .compile = [](const SizeAndCrop& /*op*/,
                  FieldBuilder& field) { field.refuse("", "it is not available"); },
};

}  // namespace stoker
