#pragma once

#include <span>
#include <string>
#include <vector>

#include "pipeline/index/index.hpp"
#include "pipeline/order/subset.hpp"

namespace stoker {

/// The pipeline's `weights`: from the classes, or from a column. The index must outlive it.
class Weights {
 public:
  /// Throws PipelineError if the index does not have them.
  Weights(const std::string& name, const Index& index);

  /// Why a sample has no weight, or nothing.
  [[nodiscard]] std::string fault(std::int64_t sample) const;

  /// The running sum over members that have no fault. Throws PipelineError if none has any weight.
  [[nodiscard]] std::vector<double> ends(const Subset& subset) const;

  /// What tells them from other weights, in a state.
  [[nodiscard]] std::string identity() const;

 private:
  const Index* index_;
  std::string column_;  ///< Empty if they are balanced.
  std::span<const double> values_;
};

}  // namespace stoker
