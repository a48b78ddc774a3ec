#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "loader/assembly/packed_batch.hpp"
#include "loader/collators/collator.hpp"

namespace stoker {

/// Lays out one batch's buffer: where each tensor is, and where each row is written when it
/// arrives.
///
/// A row is written straight into its tensor if the tensor's size is known, either from the plan or
/// from the first row to arrive. If the size depends on all the rows, as with padding, they are
/// written side by side and moved into place when the batch closes. The memory used does not depend
/// on the order in which rows arrive.
class BatchLayout {
 public:
  using Tensor = PlacedTensor;

  /// A row whose type or shape does not match the first row's.
  struct Misfit {
    std::size_t field = 0;
    std::size_t row = 0;
    std::size_t first_row = 0;
  };

  BatchLayout(const Plan& plan, std::size_t rows);

  /// An upper bound on a batch's bytes, if the plan and the lengths in the index give one.
  static std::optional<std::size_t> most_bytes(const Plan& plan, const Index& index,
                                               std::size_t rows);

  /// Whether some tensor's type is known only from a sample, so that even a batch with only padding
  /// rows has to read one.
  static bool needs_sample(const Plan& plan);

  /// Returns the offset for a row of field `number`. Asking again with the same type gives the same
  /// offset.
  std::size_t place(std::size_t number, std::size_t row, const TensorType& type);

  [[nodiscard]] bool is_narrow(std::size_t field) const {
    return packed_ && packed_->is_narrow(field);
  }

  /// As `place`, for a row of `bytes` bytes in a field that is narrow.
  std::size_t place_narrow(std::size_t field, std::size_t row, std::size_t bytes) {
    return packed_.value().place(field, row, bytes);
  }

  /// How many bytes are unused after each of a field's rows that has `bytes` bytes.
  [[nodiscard]] std::size_t spare_after(std::size_t field, std::size_t bytes) const {
    return fields_[field].first ? 0 : round_up(bytes, BufferPlan::kRowAlignment) - bytes;
  }

  /// The type that was last given to `place` for this row.
  [[nodiscard]] const TensorType& type(std::size_t field, std::size_t row) const;

  /// The bytes used so far. It saturates at a size that cannot be allocated, so it never overflows.
  [[nodiscard]] std::size_t bytes() const { return buffer_.bytes(); }

  // In `index`, padding rows are negative. All the others must have been placed.

  [[nodiscard]] std::optional<Misfit> find_misfit(std::span<const std::int64_t> index) const;

  /// Fixes the places of all the tensors, and returns the copies and fills that complete them. Call
  /// it once, and only if there is no misfit. `host_bytes` is as `PackedBatch::close` takes it.
  std::vector<Move> close(std::span<const std::int64_t> index,
                          const std::vector<std::vector<std::string>>& host_bytes = {});

  /// Valid after `close`. Empty for bytes or a number on the host.
  [[nodiscard]] const std::optional<Tensor>& tensor(const Output& output) const {
    if (output.part == Output::Part::packed) return packed_.value().tensor(output.made);
    return fields_[output.field].tensors[static_cast<std::size_t>(output.part)];
  }

  /// Empty unless the plan has a `PackedForm`.
  [[nodiscard]] const std::optional<PackedBatch>& packed() const { return packed_; }

 private:
  [[nodiscard]] TensorType batch_type_of(std::size_t field,
                                         std::span<const std::int64_t> index) const;

  const Plan* plan_;
  std::size_t rows_;
  std::vector<FieldLayout> fields_;
  BufferPlan buffer_;
  std::optional<PackedBatch> packed_;
};

}  // namespace stoker
