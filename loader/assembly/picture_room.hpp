#pragma once

#include <cstddef>

#include "pipeline/plan/plan.hpp"

namespace stoker {

/// What the pictures and masks of one batch are likely to need, in the fields whose shape changes
/// from batch to batch. A GPU's memory is taken before the first sample is read, so this is found
/// by trying the ops on a few sizes. It is not a bound.
struct PictureRoom {
  std::size_t bytes = 0;
  std::size_t pixels = 0;  ///< In the largest such picture.
};

PictureRoom estimate_picture_room(const PipelineSpec& spec, const Plan& plan, std::size_t rows);

}  // namespace stoker
