#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "pipeline/plan/backend.hpp"
#include "pipeline/plan/plan.hpp"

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
  struct Tensor {
    DType dtype = DType::uint8;
    std::vector<std::int64_t> shape;  ///< An image's is N x H x W x C, whatever its layout.
    std::size_t offset = 0;
  };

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

  /// The type that was last given to `place` for this row.
  [[nodiscard]] const TensorType& type(std::size_t field, std::size_t row) const;

  /// The bytes used so far. It saturates at a size that cannot be allocated, so it never overflows.
  [[nodiscard]] std::size_t bytes() const { return bytes_; }

  // In `index`, padding rows are negative. All the others must have been placed.

  [[nodiscard]] std::optional<Misfit> find_misfit(std::span<const std::int64_t> index) const;

  /// Fixes the places of all the tensors, and returns the copies and fills that complete them. Call
  /// it once, and only if there is no misfit.
  std::vector<Move> close(std::span<const std::int64_t> index);

  /// Valid after `close`. Empty for a field that stays as bytes on the host.
  [[nodiscard]] const std::optional<Tensor>& tensor(const Output& output) const {
    return output.is_lengths ? fields_[output.field].lengths : fields_[output.field].tensor;
  }

 private:
  struct Placement {
    TensorType type;
    std::size_t offset = 0;
  };

  struct Field {
    std::optional<Placement> rows;  ///< The tensor's first row, once all rows have one known size.
    std::size_t row_bytes = 0;      ///< The size of each row in that tensor.
    /// Where each row was written. Empty if the plan fixes the type.
    std::vector<std::optional<Placement>> placements;
    std::optional<Tensor> tensor;
    std::optional<Tensor> lengths;
  };

  std::size_t reserve(std::size_t bytes);
  std::size_t reserve_tensor(std::size_t count, std::size_t each);
  void reserve_rows(Field& field, const TensorType& row);
  [[nodiscard]] TensorType batch_type_of(std::size_t field,
                                         std::span<const std::int64_t> index) const;
  void stack(std::size_t number, std::span<const std::int64_t> index);
  void collate_sequence(std::size_t number, const Sequence& sequence,
                        std::span<const std::int64_t> index);
  void add_move(Move move);

  const Plan* plan_;
  std::size_t rows_;
  std::vector<Field> fields_;
  std::size_t bytes_ = 0;
  std::size_t slack_ = 0;  ///< Extra bytes reserved with each tensor, to align it.
  std::vector<Move> moves_;
};

}  // namespace stoker
