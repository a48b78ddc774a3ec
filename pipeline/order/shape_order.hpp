#pragma once

#include "pipeline/order/fixed_batcher.hpp"
#include "pipeline/order/order.hpp"
#include "pipeline/order/subset.hpp"

namespace stoker {

/// Completes the order of a pipeline with `batch_shapes`, which lacks only its batcher. The index
/// must outlive the result. Throws PipelineError.
Order make_shape_order(const PipelineSpec& spec, const Index& index, const Subset& subset,
                       Order order, const FixedBatcher::Settings& batching);

}  // namespace stoker
