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

  /// Why a sample has no usable weight, or an empty string if it has one.
  [[nodiscard]] std::string fault(std::int64_t sample) const;

  /// The running sum of the members' weights. Throws PipelineError if the total is 0 or infinite.
  [[nodiscard]] std::vector<double> ends(const Subset& subset) const;

  /// A description by which a saved state recognises these weights.
  [[nodiscard]] std::string identity() const;

 private:
  const Index* index_;
  std::string column_;  ///< Empty if they are balanced.
  std::span<const double> values_;
};

}  // namespace stoker
