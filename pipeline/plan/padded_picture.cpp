#include "pipeline/plan/padded_picture.hpp"

#include "base/system/faults.hpp"
#include "base/text/text.hpp"
#include "pipeline/pixels/elements.hpp"

namespace stoker {

Extent sides_of(const FieldPlan& field, const TensorType& row) {
  const std::size_t first = field.sequence ? 1 : 0;
  return {row.shape.extents[first + 1], row.shape.extents[first]};
}

std::uint64_t picture_padding(const FieldPlan& field, DType dtype) {
  try {
    return pattern_of(field.pad_image.value().value.value_or(field.fill.value_or(0)), dtype);
  } catch (const BadData& fault) {
    throw BadData(fmt::format("{}, which pad_image pads with; put a cast before it", fault.what()));
  }
}

void require_paddable(const FieldPlan& field, const TensorType& row) {
  if (row.shape.rank != 3) {
    throw BadData(fmt::format("pad_image needs three axes, and the value is {}", to_string(row)));
  }
  const PadImage& op = field.pad_image.value();
  const Extent size = sides_of(field, row);
  const bool is_higher = size.height > op.height.value_or(kMaxSide);
  if (is_higher || size.width > op.width.value_or(kMaxSide)) {
    throw BadData(fmt::format("its image is {}, and pad_image's {} is {}; raise that, or resize",
                              format_size(size.width, size.height), is_higher ? "height" : "width",
                              (is_higher ? op.height : op.width).value_or(kMaxSide)));
  }
  picture_padding(field, row.dtype);
}

}  // namespace stoker
