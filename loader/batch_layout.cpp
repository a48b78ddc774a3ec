#include "loader/batch_layout.hpp"

#include <algorithm>

namespace stoker {
namespace {

/// What DLPack asks for.
constexpr std::size_t kTensorAlignment = 256;
constexpr std::size_t kBeyondAnyMemory = std::size_t{1} << 50;

/// PyTorch's losses ignore this label.
constexpr std::int64_t kIgnoreIndex = -100;

std::uint64_t padding_pattern(const FieldPlan& field, const Shape& shape) {
  const bool is_signed_integer = field.dtype == DType::int8 || field.dtype == DType::int16 ||
                                 field.dtype == DType::int32 || field.dtype == DType::int64;
  if (shape.rank != 0 || !is_signed_integer) return 0;
  const std::size_t bits = 8 * size_of(field.dtype);
  const std::uint64_t one = static_cast<std::uint64_t>(kIgnoreIndex) << (64 - bits);
  std::uint64_t pattern = 0;
  for (std::size_t shift = 0; shift < 64; shift += bits) pattern |= one >> shift;
  return pattern;
}

}  // namespace

BatchLayout::BatchLayout(const Plan& plan, std::size_t rows)
    : plan_(&plan), rows_(rows), tensors_(plan.fields.size()) {
  for (std::size_t field = 0; field < tensors_.size(); ++field) {
    if (const auto& shape = plan.fields[field].shape) claim(field, *shape);
  }
}

bool BatchLayout::varies(const Plan& plan) {
  return std::ranges::any_of(plan.fields, [](const FieldPlan& field) {
    return field.form != FieldPlan::Form::host_bytes && !field.shape;
  });
}

const BatchLayout::Tensor& BatchLayout::claim(std::size_t field, const Shape& shape) {
  std::optional<Tensor>& tensor = tensors_[field];
  if (tensor) return *tensor;
  const Tensor& placed =
      tensor.emplace(Tensor{shape, bytes_, row_bytes(plan_->fields[field], shape)});
  bytes_ =
      std::min(kBeyondAnyMemory, bytes_ + round_up(rows_ * placed.row_bytes, kTensorAlignment));
  return placed;
}

std::vector<Fill> BatchLayout::padding(const std::vector<std::int64_t>& index) const {
  std::vector<Fill> fills;
  for (std::size_t begin = 0; begin < rows_; ++begin) {
    if (index[begin] >= 0) continue;
    std::size_t end = begin;
    while (end < rows_ && index[end] < 0) ++end;
    for (std::size_t field = 0; field < tensors_.size(); ++field) {
      if (const auto& tensor = tensors_[field]) {
        fills.push_back({tensor->offset + (begin * tensor->row_bytes),
                         (end - begin) * tensor->row_bytes,
                         padding_pattern(plan_->fields[field], tensor->shape)});
      }
    }
    begin = end;
  }
  return fills;
}

}  // namespace stoker
