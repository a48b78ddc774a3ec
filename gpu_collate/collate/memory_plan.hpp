#pragma once

#include <cstddef>

#include "gpu_collate/collate/gpu_backend.hpp"

namespace stoker::gpu {

/// One sub-batch fills while the other is collated.
constexpr std::size_t kSubBatches = 2;

/// How the back end divides its GPU memory, in bytes.
struct MemoryPlan {
  std::size_t buffer = 0;
  std::size_t sub_batch = 0;
  std::size_t workspace = 0;  ///< For decoding JPEGs; 0 if they are left to the workers.
  std::size_t canvases = 0;   ///< For effects; 0 if there are none.
};

/// Throws PipelineError if the budget is too small.
MemoryPlan plan_memory(const BackendSettings& settings, const Plan& pipeline);

}  // namespace stoker::gpu
