#include "pipeline/plan/padding.hpp"

#include "pipeline/pixels/elements.hpp"

namespace stoker {
namespace {

constexpr double kIgnoreIndex = -100;

}  // namespace

std::uint64_t padding_pattern(const FieldPlan& field, const TensorType& row) {
  if (field.fill) {
    const bool fits = row.dtype != DType::int8 || *field.fill <= INT8_MAX;
    return pattern_of(fits ? *field.fill : kIgnoreIndex, row.dtype);
  }
  const bool is_soft_label =
      !field.steps.empty() && std::holds_alternative<SoftLabel>(field.steps.back());
  if (row.shape.elements() != 1 || field.image || is_soft_label) return 0;
  const bool is_unsigned = name_of(row.dtype).starts_with("uint");
  return is_unsigned ? ~std::uint64_t{0} : pattern_of(kIgnoreIndex, row.dtype);
}

}  // namespace stoker
