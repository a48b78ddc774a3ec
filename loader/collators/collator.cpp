#include "loader/collators/collator.hpp"

#include <algorithm>

namespace stoker {

std::size_t FieldLayout::reserve_rows(const TensorType& row, std::size_t count,
                                      BufferPlan& buffer) {
  if (first && first->type == row) return first->offset;
  row_bytes = size_of(row.dtype);
  for (const std::int32_t extent : std::span(row.shape.extents).first(row.shape.rank)) {
    row_bytes = capped_product(to_size(extent), row_bytes);
  }
  return first.emplace(PlacedRow{row, buffer.reserve_tensor(count, row_bytes)}).offset;
}

void Collation::set_number(Output::Part part, std::size_t at, std::size_t value) const {
  buffer.add_move({.destination = layout.tensor(part).value().offset + (at * sizeof(std::int64_t)),
                   .bytes = sizeof(std::int64_t),
                   .pattern = value});
}

const Collator& collator_of(const FieldPlan& field) {
  if (field.pad_image) return pad_image_collator();
  return field.sequence ? sequence_collator() : stack_collator();
}

TensorType common_type(const FieldPlan& field, TensorType row) {
  std::fill_n(row.shape.extents.begin(), collator_of(field).ragged_axes(field), 1);
  return row;
}

std::optional<TensorType> known_common_type(const FieldPlan& field) {
  ValueType type = field.type;
  if (type.shape)
    std::fill_n(type.shape->extents.begin(), collator_of(field).ragged_axes(field), 1);
  return type.fixed();
}

std::vector<std::int64_t> batch_shape_of(std::size_t rows, const Shape& row) {
  std::vector<std::int64_t> shape = {static_cast<std::int64_t>(rows)};
  shape.insert(shape.end(), row.extents.begin(), row.extents.begin() + row.rank);
  return shape;
}

}  // namespace stoker
