// Rows of one type, stacked along a new first axis.

#include "loader/collators/collator.hpp"
#include "pipeline/pixels/elements.hpp"

namespace stoker {
namespace {

constexpr double kIgnoreIndex = -100;

/// Returns the eight bytes that are repeated to fill a padding row.
///
/// A field that follows another gets its `fill`. A single number may be a label, so it gets a value
/// that is not a class: -100, which PyTorch's losses ignore, or the greatest value of an unsigned
/// type. Anything else gets zeros.
std::uint64_t padding_pattern(const FieldPlan& field, const TensorType& row) {
  if (field.fill) {
    const bool fits = row.dtype != DType::int8 || *field.fill <= INT8_MAX;
    return pattern_of(fits ? *field.fill : kIgnoreIndex, row.dtype);
  }
  const bool is_soft_label =
      !field.steps.empty() && std::holds_alternative<SoftLabel>(field.steps.back());
  if (row.shape.elements() != 1 || field.image || is_soft_label) return 0;
  return is_unsigned(row.dtype) ? ~std::uint64_t{0} : pattern_of(kIgnoreIndex, row.dtype);
}

class StackCollator final : public Collator {
 public:
  [[nodiscard]] std::size_t ragged_axes(const FieldPlan& /*field*/) const override { return 0; }

  [[nodiscard]] bool admits(const FieldPlan& /*field*/, const TensorType& /*row*/) const override {
    return true;
  }

  [[nodiscard]] std::optional<TensorType> final_type(const FieldPlan& /*field*/,
                                                     const TensorType& row) const override {
    return row;
  }

  void close(const Collation& batch) const override {
    const std::size_t rows = batch.index.size();
    FieldLayout& layout = batch.layout;
    const std::size_t offset = layout.reserve_rows(batch.common, rows, batch.buffer);
    layout.tensor(Output::Part::values) = {batch.common.dtype,
                                           batch_shape_of(rows, batch.common.shape), offset};
    const std::size_t bytes = layout.row_bytes;
    const std::uint64_t padding = padding_pattern(batch.plan, batch.common);
    for (std::size_t row = 0; row < rows; ++row) {
      const std::size_t to = offset + (row * bytes);
      if (batch.index[row] < 0) {
        batch.buffer.add_move({.destination = to, .bytes = bytes, .pattern = padding});
      } else if (!layout.rows.empty()) {
        batch.buffer.add_move({to, bytes, batch.row(row)->offset, bytes});
      }
    }
  }
};

}  // namespace

const Collator& stack_collator() {
  static const StackCollator collator;
  return collator;
}

}  // namespace stoker
