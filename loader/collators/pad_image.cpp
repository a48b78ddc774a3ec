// Pictures, or stacks of masks, padded below and on the right to one height and width.
//
// Each row is finished at its own size, so that its passes and effects need not know the batch's.
// Each of its planes is then moved into the top left corner of a plane of the tensor.

#include <algorithm>

#include "base/system/faults.hpp"
#include "loader/collators/sequence.hpp"
#include "pipeline/pixels/elements.hpp"
#include "pipeline/plan/padded_picture.hpp"

namespace stoker {
namespace {

/// 0 by 0 for a padding row.
Extent sides_in(const Collation& batch, std::size_t row) {
  const PlacedRow* const placed = batch.row(row);
  return placed == nullptr ? Extent{} : sides_of(batch.plan, placed->type);
}

Extent padded_sides(const Collation& batch) {
  Extent largest{1, 1};
  for (std::size_t row = 0; row < batch.index.size(); ++row) {
    const Extent size = sides_in(batch, row);
    largest = {std::max(largest.width, size.width), std::max(largest.height, size.height)};
  }
  const PadImage& op = batch.plan.pad_image.value();
  const auto padded = [&](int side, std::optional<int> fixed) {
    return fixed.value_or(static_cast<int>(round_up(to_size(side), to_size(op.multiple_of))));
  };
  return {padded(largest.width, op.width), padded(largest.height, op.height)};
}

/// Fills a tensor from its start, one plane after another.
class PlaneWriter {
 public:
  PlaneWriter(const Collation& batch, Extent padded, std::size_t pixel_bytes, std::size_t planes)
      : batch_(batch),
        pixel_bytes_(pixel_bytes),
        line_(to_size(padded.width) * pixel_bytes),
        plane_(capped_product(to_size(padded.height), line_)),
        padding_(picture_padding(batch.plan, batch.common.dtype)),
        offset_(batch.buffer.reserve_tensor(planes, plane_)),
        to_(offset_) {}

  [[nodiscard]] std::size_t offset() const { return offset_; }

  void add_planes_of(std::size_t row, std::size_t planes) {
    const Extent size = sides_in(batch_, row);
    const std::size_t line = to_size(size.width) * pixel_bytes_;
    const std::size_t copied = line * to_size(size.height);
    if (copied == 0) {
      add_blank(planes, padding_);
      return;
    }
    for (std::size_t plane = 0; plane < planes; ++plane, to_ += plane_) {
      Move move{to_, plane_, batch_.row(row)->offset + (plane * copied), copied, padding_};
      if (line != line_) {
        move.line = line_;
        move.source_line = line;
      }
      batch_.buffer.add_move(move);
    }
  }

  void add_blank(std::size_t planes, std::uint64_t pattern) {
    const std::size_t bytes = capped_product(planes, plane_);
    batch_.buffer.add_move({.destination = to_, .bytes = bytes, .pattern = pattern});
    to_ += bytes;
  }

 private:
  const Collation& batch_;
  std::size_t pixel_bytes_;
  std::size_t line_;
  std::size_t plane_;
  std::uint64_t padding_;
  std::size_t offset_;
  std::size_t to_;
};

PlacedTensor pad_images(const Collation& batch, Extent padded) {
  const std::size_t rows = batch.index.size();
  const std::int32_t channels = batch.common.shape.extents[2];
  const std::size_t planes = batch.plan.format.planar ? to_size(channels) : 1;
  PlaneWriter writer(batch, padded, batch.common.bytes() / planes, rows * planes);
  for (std::size_t row = 0; row < rows; ++row) writer.add_planes_of(row, planes);
  return {batch.common.dtype,
          batch_shape_of(rows, Shape::of({padded.height, padded.width, channels})),
          writer.offset()};
}

PlacedTensor pad_masks(const Collation& batch, const Sequence& sequence, Extent padded) {
  const DType dtype = batch.common.dtype;
  SequenceShape measured = measure_sequence(batch, sequence);
  PlaneWriter writer(batch, padded, size_of(dtype), measured.items);
  for (std::size_t row = 0; row < batch.index.size(); ++row) {
    const std::size_t masks = length_of_row(batch, row);
    writer.add_planes_of(row, masks);
    if (sequence.joined) continue;
    writer.add_blank(measured.width - masks, pattern_of(sequence.pad.value, dtype));
  }
  set_lengths(batch, sequence);
  measured.axes.insert(measured.axes.end(), {padded.height, padded.width});
  return {dtype, std::move(measured.axes), writer.offset()};
}

class PadImageCollator final : public Collator {
 public:
  [[nodiscard]] std::size_t ragged_axes(const FieldPlan& field) const override {
    return field.sequence ? 3 : 2;
  }

  [[nodiscard]] bool admits(const FieldPlan& field, const TensorType& row) const override {
    try {
      require_paddable(field, row);
    } catch (const BadData&) {
      return false;
    }
    return !field.sequence || sequence_collator().admits(field, row);
  }

  [[nodiscard]] std::optional<TensorType> final_type(const FieldPlan& /*field*/,
                                                     const TensorType& /*row*/) const override {
    return std::nullopt;
  }

  void begin(const FieldPlan& field, std::size_t rows, FieldLayout& layout,
             BufferPlan& buffer) const override {
    if (field.sequence) sequence_collator().begin(field, rows, layout, buffer);
    layout.tensor(Output::Part::sizes) = {DType::int64, batch_shape_of(rows, Shape::of({2})),
                                          buffer.reserve_tensor(2 * rows, sizeof(std::int64_t))};
  }

  void close(const Collation& batch) const override {
    const Extent padded = padded_sides(batch);
    const std::optional<Sequence>& sequence = batch.plan.sequence;
    batch.layout.tensor(Output::Part::values) =
        sequence ? pad_masks(batch, *sequence, padded) : pad_images(batch, padded);
    for (std::size_t row = 0; row < batch.index.size(); ++row) {
      const Extent size = sides_in(batch, row);
      batch.set_number(Output::Part::sizes, 2 * row, to_size(size.height));
      batch.set_number(Output::Part::sizes, (2 * row) + 1, to_size(size.width));
    }
  }
};

}  // namespace

const Collator& pad_image_collator() {
  static const PadImageCollator collator;
  return collator;
}

}  // namespace stoker
