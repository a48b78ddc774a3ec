// Rows that differ in their first axis, padded to one length or joined.

#include "loader/collators/sequence.hpp"

#include <algorithm>

#include "pipeline/pixels/elements.hpp"

namespace stoker {
namespace {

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

class SequenceCollator final : public Collator {
 public:
  [[nodiscard]] std::size_t ragged_axes(const FieldPlan& /*field*/) const override { return 1; }

  [[nodiscard]] bool admits(const FieldPlan& field, const TensorType& row) const override {
    return row.shape.rank > 0 &&
           row.shape.extents[0] <= field.sequence.value().pad.length.value_or(INT32_MAX);
  }

  [[nodiscard]] std::optional<TensorType> final_type(const FieldPlan& field,
                                                     const TensorType& row) const override {
    const std::optional<int> length = field.sequence.value().pad.length;
    if (!length) return std::nullopt;
    TensorType padded = row;
    padded.shape.extents[0] = *length;
    return padded;
  }

  void begin(const FieldPlan& field, std::size_t rows, FieldLayout& layout,
             BufferPlan& buffer) const override {
    const std::size_t count = field.sequence.value().joined ? rows + 1 : rows;
    layout.tensor(Output::Part::lengths) = {DType::int64, batch_shape_of(count, {}),
                                            buffer.reserve_tensor(count, sizeof(std::int64_t))};
  }

  bool reserve_most(const FieldPlan& field, const TensorType& common, const Index& index,
                    std::size_t rows, BufferPlan& buffer) const override {
    const auto longest = longest_row(field, index);
    if (!longest) return false;
    const std::size_t width = round_up(*longest, to_size(field.sequence.value().pad.multiple_of));
    buffer.reserve_tensor(rows, capped_product(width, common.bytes()));
    // A row may be written twice: if the GPU rejects its image, and the sample is then replaced.
    buffer.reserve_rows(2 * rows, capped_product(*longest, common.bytes()));
    return true;
  }

  void close(const Collation& batch) const override {
    const Sequence& sequence = batch.plan.sequence.value();
    const std::size_t rows = batch.index.size();
    const TensorType& common = batch.common;
    const std::size_t step = common.bytes();
    const SequenceShape measured = measure_sequence(batch, sequence);

    PlacedTensor tensor{common.dtype, measured.axes};
    tensor.shape.insert(tensor.shape.end(), common.shape.extents.begin() + 1,
                        common.shape.extents.begin() + common.shape.rank);
    const auto whole = final_type(batch.plan, common);
    tensor.offset = whole ? batch.layout.reserve_rows(*whole, rows, batch.buffer)
                          : batch.buffer.reserve_tensor(measured.items, step);

    const std::uint64_t padding = pattern_of(sequence.pad.value, common.dtype);
    batch.buffer.expect_moves((2 * rows) + 1);
    std::size_t to = tensor.offset;
    for (std::size_t row = 0; row < rows; ++row) {
      const std::size_t copied = length_of_row(batch, row) * step;
      const std::size_t bytes = sequence.joined ? copied : measured.width * step;
      batch.buffer.add_move({to, bytes, copied == 0 ? 0 : batch.row(row)->offset, copied, padding});
      to += bytes;
    }
    set_lengths(batch, sequence);
    batch.layout.tensor(Output::Part::values) = std::move(tensor);
  }
};

}  // namespace

std::size_t length_of_row(const Collation& batch, std::size_t row) {
  const PlacedRow* const placed = batch.row(row);
  return placed == nullptr ? 0 : to_size(placed->type.shape.extents[0]);
}

SequenceShape measure_sequence(const Collation& batch, const Sequence& sequence) {
  const std::size_t rows = batch.index.size();
  std::size_t total = 0;
  // A batch of only padding gets length 1, since models reject an empty axis.
  std::size_t longest = std::ranges::max(batch.index) < 0 ? 1 : 0;
  for (std::size_t row = 0; row < rows; ++row) {
    const std::size_t length = length_of_row(batch, row);
    total += length;
    longest = std::max(longest, length);
  }
  if (sequence.joined) return {total, 0, {static_cast<std::int64_t>(total)}};
  const Pad& pad = sequence.pad;
  const std::size_t width =
      pad.length ? to_size(*pad.length) : round_up(longest, to_size(pad.multiple_of));
  return {capped_product(rows, width),
          width,
          {static_cast<std::int64_t>(rows), static_cast<std::int64_t>(width)}};
}

void set_lengths(const Collation& batch, const Sequence& sequence) {
  const std::size_t rows = batch.index.size();
  std::size_t sum = 0;
  for (std::size_t row = 0; row < rows; ++row) {
    const std::size_t length = length_of_row(batch, row);
    batch.set_number(Output::Part::lengths, row, sequence.joined ? sum : length);
    sum += length;
  }
  if (sequence.joined) batch.set_number(Output::Part::lengths, rows, sum);
}

const Collator& sequence_collator() {
  static const SequenceCollator collator;
  return collator;
}

}  // namespace stoker
