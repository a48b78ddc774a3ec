#include "pipeline/plan/value_type.hpp"

#include <algorithm>

namespace stoker {

ValueType ValueType::of(const Column& column) {
  if (column.kind == Column::Kind::bytes) return {};
  if (column.kind == Column::Kind::any_tensor) return {true};
  if (column.kind == Column::Kind::any_shape) return {true, column.dtype};
  return {true, column.dtype, column.shape};
}

std::optional<TensorType> ValueType::fixed() const {
  if (!dtype || !shape || std::ranges::count(shape->extents, kVaries) > 0) return std::nullopt;
  return TensorType{*dtype, *shape};
}

bool ValueType::admits(const TensorType& type) const {
  if (dtype ? *dtype != type.dtype : type.dtype > DType::float64) return false;
  const auto fits = [](std::int32_t known, std::int32_t found) {
    return known == kVaries || known == found;
  };
  return !shape || (shape->rank == type.shape.rank &&
                    std::ranges::equal(shape->extents, type.shape.extents, fits));
}

bool is_within(const Shape& shape, std::size_t most) {
  std::size_t elements = 1;
  for (std::size_t axis = 0; axis < Shape::kMaxRank; ++axis) {
    const std::int32_t extent = shape.extents[axis];
    if (extent == 0) continue;
    if (extent < 0 || axis >= shape.rank ||
        __builtin_mul_overflow(elements, to_size(extent), &elements)) {
      return false;
    }
  }
  return shape.rank <= Shape::kMaxRank && elements <= most;
}

std::string to_string(const ValueType& type) {
  if (!type.is_tensor) return "bytes";
  std::string text(type.dtype ? name_of(*type.dtype) : "a tensor");
  if (!type.shape) return text;
  text += " [";
  for (std::size_t axis = 0; axis < type.shape->rank; ++axis) {
    const std::int32_t extent = type.shape->extents[axis];
    if (axis > 0) text += ", ";
    text += extent == kVaries ? "?" : std::to_string(extent);
  }
  return text + "]";
}

std::string to_string(const TensorType& type) {
  return to_string(ValueType{true, type.dtype, type.shape});
}

}  // namespace stoker
