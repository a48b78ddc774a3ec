#pragma once

// The seam to the ways in which a field's rows become one tensor. A collator only plans: it places
// tensors in the batch's buffer, and lists the copies and fills that a back end then does.

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "loader/collators/buffer_plan.hpp"
#include "pipeline/plan/plan.hpp"

namespace stoker {

struct PlacedTensor {
  DType dtype = DType::uint8;
  std::vector<std::int64_t> shape;  ///< An image's is N x H x W x C, whatever its layout.
  std::size_t offset = 0;
};

struct PlacedRow {
  TensorType type;
  std::size_t offset = 0;
};

/// Where one field's rows and tensors are in a batch's buffer.
struct FieldLayout {
  std::optional<PlacedRow> first;  ///< The tensor's first row, once all rows have one known size.
  std::size_t row_bytes = 0;       ///< The size of each row in that tensor.

  /// Where each row was written. Empty if the plan fixes the type.
  std::vector<std::optional<PlacedRow>> rows;

  std::array<std::optional<PlacedTensor>, Output::kFieldParts> tensors;

  std::optional<PlacedTensor>& tensor(Output::Part part) {
    return tensors[static_cast<std::size_t>(part)];
  }

  /// Makes room for a tensor of `count` such rows, unless it has that already. Returns its offset.
  std::size_t reserve_rows(const TensorType& row, std::size_t count, BufferPlan& buffer);
};

/// One field of a batch whose rows have all been written.
struct Collation {
  const FieldPlan& plan;
  std::span<const std::int64_t> index;  ///< Negative for padding rows.
  TensorType common;                    ///< The `common_type` of every row.
  FieldLayout& layout;
  BufferPlan& buffer;

  /// Null for a padding row. The plan must not fix the type.
  [[nodiscard]] const PlacedRow* row(std::size_t number) const {
    return index[number] < 0 ? nullptr : &layout.rows[number].value();
  }

  /// Sets element `at` of one of the field's tensors of int64.
  void set_number(Output::Part part, std::size_t at, std::size_t value) const;
};

class Collator {
 public:
  virtual ~Collator() = default;

  /// The rows of one batch may differ in this many leading axes.
  [[nodiscard]] virtual std::size_t ragged_axes(const FieldPlan& field) const = 0;

  /// Whether a row of this type, which may come from a faulty worker, can be collated.
  [[nodiscard]] virtual bool admits(const FieldPlan& field, const TensorType& row) const = 0;

  /// The type that a row has in the tensor, if it can be written straight into that. Otherwise rows
  /// are written side by side, and moved into place when the batch closes.
  [[nodiscard]] virtual std::optional<TensorType> final_type(const FieldPlan& field,
                                                             const TensorType& row) const = 0;

  /// Places the tensors that describe the rows, such as their lengths.
  virtual void begin(const FieldPlan& /*field*/, std::size_t /*rows*/, FieldLayout& /*layout*/,
                     BufferPlan& /*buffer*/) const {}

  /// For a field with no `final_type`, reserves the most that any batch can take. Returns false if
  /// neither the plan nor the index bounds that.
  virtual bool reserve_most(const FieldPlan& /*field*/, const TensorType& /*common*/,
                            const Index& /*index*/, std::size_t /*rows*/,
                            BufferPlan& /*buffer*/) const {
    return false;
  }

  /// Places the field's tensor, and adds the moves that complete it and those of `begin`.
  virtual void close(const Collation& batch) const = 0;
};

const Collator& stack_collator();
const Collator& sequence_collator();  ///< For `pad` and `concat`.
const Collator& pad_image_collator();

const Collator& collator_of(const FieldPlan& field);

/// What all rows of a field in one batch have in common: their type, with 1 in the ragged axes.
TensorType common_type(const FieldPlan& field, TensorType row);

/// The same, if the plan fixes it.
std::optional<TensorType> known_common_type(const FieldPlan& field);

/// The shape of a tensor of `rows` such rows.
std::vector<std::int64_t> batch_shape_of(std::size_t rows, const Shape& row);

}  // namespace stoker
