#pragma once

#include "pipeline/order/order.hpp"

namespace stoker {

/// The order of a pipeline whose source is `mixture`, or is around it. The pipeline's shuffle and
/// split apply to each part by itself. Throws PipelineError.
Order make_mixture_order(const PipelineSpec& spec, const Mixture& mixture, const Index& index,
                         int rank, int world);

}  // namespace stoker
