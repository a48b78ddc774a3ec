#pragma once

#include <optional>

#include "pipeline/index/index.hpp"
#include "pipeline/plan/shape_groups.hpp"

namespace stoker {

/// Tells a worker the shape of each sample's group in `batch_shapes`.
class RowShapes {
 public:
  /// None unless a field has `resize_to_batch_shape`. The index must outlive the result.
  static std::optional<RowShapes> of(const PipelineSpec& spec, const Index& index);

  /// The number of the field whose pictures were grouped.
  [[nodiscard]] std::size_t field() const { return field_; }

  [[nodiscard]] Extent shape_of(std::int64_t sample) const;

  /// Throws if a picture does not have the aspect ratio by which it was grouped, since much of it
  /// would be cropped: BadData if the source gave a wrong size, and otherwise LastingFault.
  void require_grouped_by(std::int64_t sample, Extent picture) const;

 private:
  RowShapes(const PipelineSpec& spec, const Index& index);

  const Index* index_;
  std::size_t field_;
  std::vector<Extent> shapes_;
  bool has_size_columns_;
};

}  // namespace stoker
