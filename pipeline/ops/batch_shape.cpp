// `resize_to_batch_shape` and `size_and_crop`.

#include <algorithm>

#include "pipeline/plan/field_builder.hpp"

namespace stoker {
namespace {

/// The smallest size with the picture's aspect ratio that covers the shape.
Extent size_to_cover(Extent picture, Extent shape) {
  const auto scaled = [](std::int64_t side, std::int64_t to, std::int64_t from) {
    return static_cast<int>(
        std::min<std::int64_t>(((2 * side * to) + from) / (2 * from), kMaxSide + 1));
  };
  return {std::max(shape.width, scaled(picture.width, shape.height, picture.height)),
          std::max(shape.height, scaled(picture.height, shape.width, picture.width))};
}

/// Where torchvision's `center_crop` puts it.
Rect centred_in(Extent picture, Extent window) {
  const auto along = [](int whole, int part) {
    const auto begin = static_cast<int>(round_half_even((whole - part) / 2.0));
    return Interval{begin, begin + part};
  };
  return {along(picture.width, window.width), along(picture.height, window.height)};
}

void compile_resize_to_batch_shape(const ResizeToBatchShape& op, FieldBuilder& field) {
  const ResampleFilter filter = field.filter_of(op.interpolation);
  field.move_pixels_to_drawn_size([filter, crop = op.crop](Geometry& image, Random& random) {
    const Extent shape = image.batch_shape().value();
    image.resample(size_to_cover(image.extent(), shape), filter);
    image.window(crop == CropPosition::random ? draw_position(shape, image.extent(), random)
                                              : centred_in(image.extent(), shape));
  });
}

void compile_size_and_crop(const SizeAndCrop& op, FieldBuilder& field) {
  field.require_leader(/*places_points=*/false);
  field.follow_with(op, Annotation::none, {true, DType::int64, Shape::of({6})});
}

}  // namespace

const OpKind<ResizeToBatchShape> kinds::kResizeToBatchShape{
    .summary = "Resizes and crops to the shape of the picture's group in `batch_shapes`.",
    .traits = {.moves = OpTraits::Moves::crop_or_flip, .ragged_axes = 2, .stages = true},
    .compile = compile_resize_to_batch_shape,
};

const OpKind<SizeAndCrop> kinds::kSizeAndCrop{
    .summary = "Gives the followed picture's original size, its crop's corner and its final size.",
    .traits = {.follows = OpTraits::Follows::transform},
    .compile = compile_size_and_crop,
};

}  // namespace stoker
