#pragma once

#include <memory>

#include "pipeline/order/order.hpp"

namespace stoker {

/// Throws PipelineError for a part of the pipeline that needs all the samples in advance.
void require_streamable(const PipelineSpec& spec);

/// The order of a stream. Its batcher chooses the samples, so its sampler is never asked.
Order make_stream_order(const PipelineSpec& spec, const Index& index,
                        std::shared_ptr<const Batcher> batcher);

}  // namespace stoker
