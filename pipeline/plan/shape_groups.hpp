#pragma once

// The groups of `batch_shapes`, and the tables that tell which one each sample is in.

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "base/tensor/image.hpp"
#include "pipeline/spec/pipeline_spec.hpp"

namespace stoker {

using GroupNumber = std::uint16_t;

/// The tables in the index of a pipeline with `batch_shapes`. Each has an item for every sample.
struct ShapeTables {
  static constexpr std::size_t kSizes = 0;   ///< An Extent, which is 0 by 0 if it is not known.
  static constexpr std::size_t kGroups = 1;  ///< A GroupNumber.
};

/// The groups, from the tallest to the widest.
class ShapeGroups {
 public:
  /// Throws PipelineError.
  explicit ShapeGroups(const BatchShapes& spec);

  [[nodiscard]] std::size_t size() const { return ratios_.size(); }

  /// One for each group, or none if the groups have only ratios.
  [[nodiscard]] const std::vector<Extent>& shapes() const { return shapes_; }

  /// The group of each of a source's pictures. One of unknown size goes to the largest group, where
  /// it is easiest to replace.
  [[nodiscard]] std::vector<GroupNumber> assign(std::span<const Extent> pictures) const;

 private:
  [[nodiscard]] GroupNumber nearest(double ratio) const;
  [[nodiscard]] GroupNumber nearest_among(const std::vector<GroupNumber>& kept, double ratio) const;

  std::vector<Extent> shapes_;
  std::vector<double> ratios_;
  std::vector<double> bounds_;  ///< The least ratio of each group but the first.
  std::int64_t min_samples_;
};

/// Whether a field has the op `Op`.
template <class Op>
bool has_op(const FieldSpec& field) {
  for (const OpSpec& op : field.ops) {
    if (std::holds_alternative<Op>(op)) return true;
  }
  return false;
}

/// The number of the field whose pictures are grouped, or none without `batch_shapes`. Throws
/// PipelineError if that key and the fields do not go together.
std::optional<std::size_t> find_grouped_field(const PipelineSpec& spec);

}  // namespace stoker
