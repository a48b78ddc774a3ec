#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "pipeline/plan/backend.hpp"
#include "pipeline/plan/plan.hpp"

namespace stoker {

/// Where the tensors of one batch lie in its buffer, and where each row lands as it comes.
///
/// A row lands in its tensor if that has a place: from the start if the plan gives its size, or
/// else from when its first row comes. If the size depends on all the rows, they land side by side,
/// and are moved when the batch closes. The memory taken does not depend on the order that they
/// come in.
class BatchLayout {
 public:
  struct Tensor {
    DType dtype = DType::uint8;
    std::vector<std::int64_t> shape;  ///< An image's is N x H x W x C, whatever its layout.
    std::size_t offset = 0;
  };

  /// A row that cannot be in one tensor with the first.
  struct Misfit {
    std::size_t field = 0;
    std::size_t row = 0;
    std::size_t first_row = 0;
  };

  BatchLayout(const Plan& plan, std::size_t rows);

  /// What no batch goes past, if that follows from the plan and from the lengths in the index.
  static std::optional<std::size_t> most_bytes(const Plan& plan, const Index& index,
                                               std::size_t rows);

  /// Whether even a batch of padding rows has to learn a type from some sample.
  static bool needs_sample(const Plan& plan);

  /// Where a row of the field with this number goes. It stays the same for as long as the row's
  /// type does.
  std::size_t place(std::size_t number, std::size_t row, const TensorType& type);

  /// That which was last given to `place`.
  [[nodiscard]] const TensorType& type(std::size_t field, std::size_t row) const;

  /// What is placed so far takes this much. It stops growing at a size that no memory has.
  [[nodiscard]] std::size_t bytes() const { return bytes_; }

  // In `index`, padding rows are negative. All the others must have been placed.

  [[nodiscard]] std::optional<Misfit> find_misfit(std::span<const std::int64_t> index) const;

  /// Once, if there is no misfit: places all the tensors. Returns what completes them.
  std::vector<Move> close(std::span<const std::int64_t> index);

  /// After `close`. None for host bytes.
  [[nodiscard]] const std::optional<Tensor>& tensor(const Output& output) const {
    return output.is_measure ? fields_[output.field].measure : fields_[output.field].tensor;
  }

 private:
  struct Cell {
    TensorType type;
    std::size_t offset = 0;
  };

  struct Field {
    std::optional<Cell> rows;                ///< The first of the rows, which have one size.
    std::size_t row_bytes = 0;               ///< That size.
    std::vector<std::optional<Cell>> cells;  ///< Where each row landed. Empty if the type is fixed.
    std::optional<Tensor> tensor;
    std::optional<Tensor> measure;
  };

  std::size_t take(std::size_t bytes);
  std::size_t take_tensor(std::size_t count, std::size_t each);
  void claim(Field& field, const TensorType& row);
  [[nodiscard]] TensorType model_of(std::size_t field, std::span<const std::int64_t> index) const;
  void stack(std::size_t number, std::span<const std::int64_t> index);
  void line_up(std::size_t number, const Sequence& sequence, std::span<const std::int64_t> index);
  void add_move(Move move);

  const Plan* plan_;
  std::size_t rows_;
  std::vector<Field> fields_;
  std::size_t bytes_ = 0;
  std::size_t slack_ = 0;  ///< Taken with each tensor, to align it.
  std::vector<Move> moves_;
};

}  // namespace stoker
