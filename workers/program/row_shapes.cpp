#include "workers/program/row_shapes.hpp"

#include <algorithm>

#include "base/system/faults.hpp"
#include "base/text/text.hpp"
#include "workers/wrappers/picture_sizes.hpp"

namespace stoker {
namespace {

/// A source may give the sizes that its pictures had before they were scaled down.
bool have_like_ratios(Extent a, Extent b) {
  const std::int64_t one = std::int64_t{a.width} * b.height;
  const std::int64_t other = std::int64_t{a.height} * b.width;
  const std::int64_t rounding = std::max(a.width + a.height, b.width + b.height);
  return std::abs(one - other) <= rounding + (one / 50);
}

}  // namespace

std::optional<RowShapes> RowShapes::of(const PipelineSpec& spec, const Index& index) {
  if (std::ranges::none_of(spec.fields, has_op<ResizeToBatchShape>)) return std::nullopt;
  return RowShapes(spec, index);
}

RowShapes::RowShapes(const PipelineSpec& spec, const Index& index)
    : index_(&index),
      field_(find_grouped_field(spec).value()),
      shapes_(ShapeGroups(spec.order.batch_shapes.value()).shapes()),
      has_size_columns_(!spec.order.batch_shapes.value().sizes.empty()) {}

Extent RowShapes::shape_of(std::int64_t sample) const {
  return shapes_.at(index_->items<GroupNumber>(ShapeTables::kGroups)[to_size(sample)]);
}

void RowShapes::require_grouped_by(std::int64_t sample, Extent picture) const {
  const Extent listed = index_->items<Extent>(ShapeTables::kSizes)[to_size(sample)];
  if (listed.width > 0 && have_like_ratios(picture, listed)) return;
  const std::string found = format_size(picture.width, picture.height);
  const std::string expected =
      listed.width > 0 ? format_size(listed.width, listed.height) : "of no known size";
  if (has_size_columns_) {
    throw BadData(fmt::format(
        "the picture is {}, but by the columns in batch_shapes.sizes it is {} (leave that key out "
        "to have the sizes read from the files)",
        found, expected));
  }
  forget_picture_sizes(*index_);
  throw LastingFault(fmt::format(
      "the picture is {}, but it was {} when batch_shapes grouped it (a new loader reads the sizes "
      "again; a function must give a sample the same aspect ratio every time)",
      found, expected));
}

}  // namespace stoker
