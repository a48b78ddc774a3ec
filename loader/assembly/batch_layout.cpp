#include "loader/assembly/batch_layout.hpp"

#include <algorithm>

namespace stoker {
namespace {

bool is_tensor(const FieldPlan& field) { return field.form != FieldPlan::Form::host_bytes; }

std::size_t first_valid(std::span<const std::int64_t> index) {
  return to_size(std::ranges::find_if(index, [](std::int64_t i) { return i >= 0; }) -
                 index.begin());
}

}  // namespace

BatchLayout::BatchLayout(const Plan& plan, std::size_t rows)
    : plan_(&plan), rows_(rows), fields_(plan.fields.size()) {
  if (plan.packed) packed_.emplace(*plan.packed, rows, buffer_);
  for (std::size_t number = 0; number < fields_.size(); ++number) {
    const FieldPlan& planned = plan.fields[number];
    FieldLayout& field = fields_[number];
    if (!is_tensor(planned)) continue;
    const Collator& collator = collator_of(planned);
    if (!planned.fixed) field.rows.resize(rows);
    if (const auto common = known_common_type(planned)) {
      const auto row = collator.final_type(planned, *common);
      if (row) field.reserve_rows(*row, rows, buffer_);
    }
    collator.begin(planned, rows, field, buffer_);
  }
  buffer_.expect_rows();
}

std::optional<std::size_t> BatchLayout::most_bytes(const Plan& plan, const Index& index,
                                                   std::size_t rows) {
  BatchLayout layout(plan, rows);
  for (const FieldPlan& field : plan.fields) {
    if (!is_tensor(field)) continue;
    const auto common = known_common_type(field);
    if (!common) return std::nullopt;
    const Collator& collator = collator_of(field);
    if (collator.final_type(field, *common)) continue;
    if (!collator.reserve_most(field, *common, index, rows, layout.buffer_)) return std::nullopt;
  }
  return layout.bytes();
}

bool BatchLayout::needs_sample(const Plan& plan) {
  return std::ranges::any_of(plan.fields, [](const FieldPlan& field) {
    return is_tensor(field) && !known_common_type(field);
  });
}

std::size_t BatchLayout::place(std::size_t number, std::size_t row, const TensorType& type) {
  FieldLayout& field = fields_[number];
  const auto in_tensor = [&](const PlacedRow& first) {
    return first.offset + (row * field.row_bytes);
  };
  if (field.first && field.rows.empty()) return in_tensor(*field.first);
  std::optional<PlacedRow>& placed = field.rows[row];
  if (placed && placed->type == type) return placed->offset;
  const FieldPlan& planned = plan_->fields[number];
  const auto whole = collator_of(planned).final_type(planned, type);
  if (whole && !field.first) field.reserve_rows(*whole, rows_, buffer_);
  // A row of another type is stored too, since the row that fixed the tensor's type may yet be
  // replaced.
  const bool fits = field.first && field.first->type == whole;
  placed = {type, fits ? in_tensor(*field.first) : buffer_.reserve_rows(1, type.bytes())};
  return placed->offset;
}

const TensorType& BatchLayout::type(std::size_t field, std::size_t row) const {
  const FieldLayout& found = fields_[field];
  return (found.rows.empty() ? found.first : found.rows[row]).value().type;
}

std::optional<BatchLayout::Misfit> BatchLayout::find_misfit(
    std::span<const std::int64_t> index) const {
  const std::size_t first = first_valid(index);
  for (std::size_t field = 0; field < fields_.size(); ++field) {
    const FieldPlan& planned = plan_->fields[field];
    if (!is_tensor(planned) || known_common_type(planned)) continue;
    const TensorType common = batch_type_of(field, index);
    for (std::size_t row = first; row < rows_; ++row) {
      if (index[row] < 0 || common_type(planned, type(field, row)) == common) continue;
      return Misfit{field, row, first};
    }
  }
  return std::nullopt;
}

// In a batch of only padding rows, row 0 holds the sample that was read to learn the type.
TensorType BatchLayout::batch_type_of(std::size_t field,
                                      std::span<const std::int64_t> index) const {
  const FieldPlan& planned = plan_->fields[field];
  if (const auto known = known_common_type(planned)) return *known;
  return common_type(planned, type(field, first_valid(index) % rows_));
}

std::vector<Move> BatchLayout::close(std::span<const std::int64_t> index,
                                     const std::vector<std::vector<std::string>>& host_bytes) {
  if (packed_) packed_->close(host_bytes, buffer_);
  for (std::size_t field = 0; field < fields_.size(); ++field) {
    const FieldPlan& planned = plan_->fields[field];
    if (!is_tensor(planned)) continue;
    collator_of(planned).close(
        {planned, index, batch_type_of(field, index), fields_[field], buffer_});
  }
  return buffer_.take_moves();
}

}  // namespace stoker
