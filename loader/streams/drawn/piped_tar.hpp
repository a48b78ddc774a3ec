#pragma once

#include <memory>

#include "loader/streams/drawn/producer.hpp"
#include "pipeline/spec/pipeline_spec.hpp"

namespace stoker {

/// Whether the source is tar shards of which any is a pipe.
bool is_piped_tar(const SourceSpec& source);

/// Reads the paths of `source` in turn, for a pipeline that has it innermost. The items throw
/// PipelineError for a tar that is cut short or damaged.
std::unique_ptr<Producer> open_piped_tar(const WebDataset& source, const PipelineSpec& pipeline);

}  // namespace stoker
