#pragma once

#include <cstdint>

#include "pipeline/spec/pipeline_spec.hpp"

namespace stoker {

/// The most that `limits.sample_bytes` can be.
constexpr std::int64_t kMostSampleBytes = std::int64_t{1} << 36;

/// Refuses, by the rules of `compile`, fields that would fail on any data, whatever is added to the
/// pipeline later. Throws PipelineError.
void check_early(const PipelineSpec& spec);

}  // namespace stoker
