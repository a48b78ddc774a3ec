#include "loader/assembly/token_tally.hpp"

#include <functional>
#include <numeric>

#include "pipeline/pixels/elements.hpp"

namespace stoker {

std::optional<std::size_t> field_of_tokens(const Plan& plan, const Schema& schema) {
  const bool has_objects = column_named(schema, "boxes") < schema.size();
  for (std::size_t number = 0; number < plan.fields.size(); ++number) {
    const FieldPlan& field = plan.fields[number];
    const ValueType& type = field.type;
    if (field.form != FieldPlan::Form::tensor || field.leader || !type.dtype ||
        !is_integer(*type.dtype) || !type.shape || type.shape->rank != 1) {
      continue;
    }
    const std::string& column = schema[field.columns.front()].name;
    if (column == "tokens" || column == "input_ids") return number;
    if (field.sequence && !has_objects) return number;
  }
  return std::nullopt;
}

std::int64_t tokens_in(const BatchLayout& layout, std::size_t field,
                       std::span<const std::int64_t> index) {
  std::int64_t tokens = 0;
  for (std::size_t row = 0; row < index.size(); ++row) {
    if (index[row] >= 0) tokens += layout.type(field, row).shape.extents[0];
  }
  return tokens;
}

std::int64_t places_in(const BatchLayout& layout, std::size_t field) {
  const std::vector<std::int64_t>& shape = layout.tensor({{}, field}).value().shape;
  return std::reduce(shape.begin(), shape.end(), std::int64_t{1}, std::multiplies());
}

}  // namespace stoker
