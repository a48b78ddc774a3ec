#pragma once

#include <cstdint>

#include "pipeline/spec/pipeline_spec.hpp"

namespace stoker {

/// The most that `limits.sample_bytes` can be.
constexpr std::int64_t kMostSampleBytes = std::int64_t{1} << 36;

/// Compiles the fields before the data is known, and throws PipelineError for any that would fail
/// whatever the data and whatever is added to the pipeline later.
void check_early(const PipelineSpec& spec);

}  // namespace stoker
