#include "loader/assembly/batch_layout.hpp"

#include <algorithm>

#include "loader/assembly/misfit.hpp"
#include "loader/assembly/packed_batch.hpp"
#include "pipeline/pixels/elements.hpp"

namespace stoker {
namespace {

using Form = FieldPlan::Form;

/// What DLPack asks for.
constexpr std::size_t kTensorAlignment = 256;
constexpr std::size_t kRowAlignment = 16;
constexpr std::size_t kBeyondAnyMemory = std::size_t{1} << 50;
constexpr double kIgnoreIndex = -100;

std::size_t product(std::size_t count, std::size_t each) {
  return each != 0 && count > kBeyondAnyMemory / each ? kBeyondAnyMemory : count * each;
}

TensorType with_length(TensorType type, std::int32_t length) {
  type.shape.extents[0] = length;
  return type;
}

std::optional<TensorType> known_common_type(const FieldPlan& field) {
  ValueType type = field.type;
  if (field.sequence && type.shape) type.shape->extents[0] = 1;
  return type.fixed();
}

/// The type of a row in its tensor, unless that depends on the other rows.
std::optional<TensorType> final_type(const FieldPlan& field, const TensorType& row) {
  if (!field.sequence) return row;
  const std::optional<int> length = field.sequence->pad.length;
  return length ? std::optional(with_length(row, *length)) : std::nullopt;
}

std::size_t tensor_bytes(const TensorType& type) {
  if (type.shape.rank == 0) return type.bytes();
  return product(to_size(type.shape.extents[0]), with_length(type, 1).bytes());
}

std::vector<std::int64_t> shape_of(std::size_t rows, const Shape& row) {
  std::vector<std::int64_t> shape = {static_cast<std::int64_t>(rows)};
  shape.insert(shape.end(), row.extents.begin(), row.extents.begin() + row.rank);
  return shape;
}

/// Returns the eight bytes that are repeated to fill a padding row of a stacked field.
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

std::size_t first_valid(std::span<const std::int64_t> index) {
  return to_size(std::ranges::find_if(index, [](std::int64_t i) { return i >= 0; }) -
                 index.begin());
}

std::optional<std::size_t> longest_row(const FieldPlan& field, const Index& index) {
  if (!field.steps_keep_length) return std::nullopt;
  std::int32_t longest = 1;
  for (const std::size_t column : field.columns) {
    if (!index.has_lengths(column)) return std::nullopt;
    longest = std::max(longest, index.length(0, column));
    for (const std::int32_t length : index.lengths(column)) longest = std::max(longest, length);
  }
  return longest;
}

}  // namespace

BatchLayout::BatchLayout(const Plan& plan, std::size_t rows)
    : plan_(&plan), rows_(rows), fields_(plan.fields.size()) {
  if (plan.packed) reserve(PackedBatch::bytes_for(*plan.packed, rows));
  for (std::size_t number = 0; number < fields_.size(); ++number) {
    const FieldPlan& planned = plan.fields[number];
    Field& field = fields_[number];
    if (planned.form == Form::host_bytes) continue;
    if (!planned.fixed) field.placements.resize(rows);
    if (const auto common = known_common_type(planned)) {
      if (const auto row = final_type(planned, *common)) reserve_rows(field, *row);
    }
    if (!planned.sequence) continue;
    const std::size_t count = planned.sequence->joined ? rows + 1 : rows;
    field.lengths = {DType::int64, shape_of(count, {}),
                     reserve_tensor(count, sizeof(std::int64_t))};
  }
  slack_ = kTensorAlignment;
}

std::optional<std::size_t> BatchLayout::most_bytes(const Plan& plan, const Index& index,
                                                   std::size_t rows) {
  BatchLayout layout(plan, rows);
  for (const FieldPlan& field : plan.fields) {
    if (field.form == Form::host_bytes) continue;
    const auto common = known_common_type(field);
    if (!common) return std::nullopt;
    if (!field.sequence || field.sequence->pad.length) continue;
    const auto longest = longest_row(field, index);
    if (!longest) return std::nullopt;
    const std::size_t width = round_up(*longest, to_size(field.sequence->pad.multiple_of));
    layout.reserve_tensor(rows, product(width, common->bytes()));
    // A row may be written twice: if the GPU rejects its image, and the sample is then replaced.
    layout.reserve(product(2 * rows, round_up(product(*longest, common->bytes()), kRowAlignment)));
  }
  return layout.bytes();
}

bool BatchLayout::needs_sample(const Plan& plan) {
  return std::ranges::any_of(plan.fields, [](const FieldPlan& field) {
    return field.form != Form::host_bytes && !known_common_type(field);
  });
}

std::size_t BatchLayout::reserve(std::size_t bytes) {
  return std::exchange(bytes_, std::min(kBeyondAnyMemory, bytes_ + bytes));
}

std::size_t BatchLayout::reserve_tensor(std::size_t count, std::size_t each) {
  const std::size_t bytes = round_up(product(count, each), kTensorAlignment);
  return round_up(reserve(bytes + slack_), kTensorAlignment);
}

void BatchLayout::reserve_rows(Field& field, const TensorType& row) {
  field.row_bytes = tensor_bytes(row);
  field.rows = {row, reserve_tensor(rows_, field.row_bytes)};
}

std::size_t BatchLayout::place(std::size_t number, std::size_t row, const TensorType& type) {
  Field& field = fields_[number];
  const auto in_tensor = [&](const Placement& rows) {
    return rows.offset + (row * field.row_bytes);
  };
  if (field.rows && field.placements.empty()) return in_tensor(*field.rows);
  std::optional<Placement>& placement = field.placements[row];
  if (placement && placement->type == type) return placement->offset;
  const auto whole = final_type(plan_->fields[number], type);
  if (whole && !field.rows) reserve_rows(field, *whole);
  // A row of another type is stored too, since the row that fixed the tensor's type may yet be
  // replaced.
  const bool fits = field.rows && field.rows->type == whole;
  placement = {type,
               fits ? in_tensor(*field.rows) : reserve(round_up(type.bytes(), kRowAlignment))};
  return placement->offset;
}

const TensorType& BatchLayout::type(std::size_t field, std::size_t row) const {
  const Field& found = fields_[field];
  return (found.placements.empty() ? found.rows : found.placements[row]).value().type;
}

std::optional<BatchLayout::Misfit> BatchLayout::find_misfit(
    std::span<const std::int64_t> index) const {
  const std::size_t first = first_valid(index);
  for (std::size_t field = 0; field < fields_.size(); ++field) {
    const FieldPlan& planned = plan_->fields[field];
    if (planned.form == Form::host_bytes || known_common_type(planned)) continue;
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

std::vector<Move> BatchLayout::close(std::span<const std::int64_t> index) {
  for (std::size_t field = 0; field < fields_.size(); ++field) {
    const FieldPlan& planned = plan_->fields[field];
    if (planned.sequence) {
      collate_sequence(field, *planned.sequence, index);
    } else if (planned.form != Form::host_bytes) {
      stack(field, index);
    }
    fields_[field].placements = {};
  }
  return std::move(moves_);
}

void BatchLayout::stack(std::size_t number, std::span<const std::int64_t> index) {
  Field& field = fields_[number];
  const TensorType common = batch_type_of(number, index);
  if (!field.rows || field.rows->type != common) reserve_rows(field, common);
  const std::size_t offset = field.rows.value().offset;
  field.tensor = {common.dtype, shape_of(rows_, common.shape), offset};
  const std::size_t bytes = field.row_bytes;
  const std::uint64_t padding = padding_pattern(plan_->fields[number], common);
  for (std::size_t row = 0; row < rows_; ++row) {
    const std::size_t to = offset + (row * bytes);
    if (index[row] < 0) {
      add_move({.destination = to, .bytes = bytes, .pattern = padding});
    } else if (!field.placements.empty()) {
      add_move({to, bytes, field.placements[row].value().offset, bytes});
    }
  }
}

void BatchLayout::collate_sequence(std::size_t number, const Sequence& sequence,
                                   std::span<const std::int64_t> index) {
  Field& field = fields_[number];
  const TensorType common = batch_type_of(number, index);
  const std::size_t step = common.bytes();
  const auto length_of = [&](std::size_t row) {
    return index[row] < 0 ? 0 : to_size(type(number, row).shape.extents[0]);
  };
  std::size_t total = 0;
  // A batch of only padding gets length 1, since models reject an empty axis.
  std::size_t longest = first_valid(index) == rows_ ? 1 : 0;
  for (std::size_t row = 0; row < rows_; ++row) {
    total += length_of(row);
    longest = std::max(longest, length_of(row));
  }

  Tensor tensor{common.dtype, shape_of(rows_, common.shape)};
  std::size_t width = round_up(longest, to_size(sequence.pad.multiple_of));
  if (sequence.joined) {
    tensor.shape.erase(tensor.shape.begin());
    tensor.shape[0] = static_cast<std::int64_t>(total);
    tensor.offset = reserve_tensor(total, step);
  } else {
    const auto row = final_type(plan_->fields[number], common);
    if (row && (!field.rows || field.rows->type != *row)) reserve_rows(field, *row);
    if (row) width = to_size(row->shape.extents[0]);
    tensor.shape[1] = static_cast<std::int64_t>(width);
    tensor.offset = row ? field.rows.value().offset : reserve_tensor(rows_, product(width, step));
  }

  const std::uint64_t padding = pattern_of(sequence.pad.value, common.dtype);
  moves_.reserve(moves_.size() + (2 * rows_) + 1);
  std::size_t to = tensor.offset;
  for (std::size_t row = 0; row < rows_; ++row) {
    const std::size_t copied = length_of(row) * step;
    const std::size_t bytes = sequence.joined ? copied : width * step;
    add_move({to, bytes, copied == 0 ? 0 : field.placements[row].value().offset, copied, padding});
    to += bytes;
  }

  const Tensor& lengths = field.lengths.value();
  std::size_t sum = 0;
  for (std::size_t i = 0; i < to_size(lengths.shape[0]); ++i) {
    if (i > 0) sum += length_of(i - 1);
    add_move({.destination = lengths.offset + (i * sizeof(std::int64_t)),
              .bytes = sizeof(std::int64_t),
              .pattern = sequence.joined ? sum : length_of(i)});
  }
  field.tensor = std::move(tensor);
}

void BatchLayout::add_move(Move move) {
  if (move.source == move.destination) {  // The row is in its place.
    move = {move.destination + move.copied, move.bytes - move.copied, 0, 0, move.pattern};
  }
  if (move.bytes == 0) return;
  if (move.copied == 0 && !moves_.empty()) {
    Move& last = moves_.back();
    if (last.destination + last.bytes == move.destination && last.pattern == move.pattern) {
      last.bytes += move.bytes;
      return;
    }
  }
  moves_.push_back(move);
}

}  // namespace stoker
