#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "ops/backend.hpp"
#include "ops/plan.hpp"

namespace stoker {

/// Where the tensors of one batch lie in its buffer. A field whose shape depends on the data takes
/// the shape of whichever row comes first, and its place then.
class BatchLayout {
 public:
  struct Tensor {
    Shape shape;  ///< Of one row.
    std::size_t offset = 0;
    std::size_t row_bytes = 0;
  };

  BatchLayout(const Plan& plan, std::size_t rows);

  /// Whether the plan has a tensor whose shape depends on the data.
  static bool varies(const Plan& plan);

  /// Gives a field this shape, unless it has one.
  const Tensor& claim(std::size_t field, const Shape& shape);

  /// None for host bytes, and for a field of which no row has come.
  [[nodiscard]] const std::optional<Tensor>& tensor(std::size_t field) const {
    return tensors_[field];
  }

  /// What the tensors placed so far take. It stops growing at a size that no memory has.
  [[nodiscard]] std::size_t bytes() const { return bytes_; }

  /// What makes padding rows of the rows whose index is negative.
  [[nodiscard]] std::vector<Fill> padding(const std::vector<std::int64_t>& index) const;

 private:
  const Plan* plan_;
  std::size_t rows_;
  std::vector<std::optional<Tensor>> tensors_;
  std::size_t bytes_ = 0;
};

}  // namespace stoker
