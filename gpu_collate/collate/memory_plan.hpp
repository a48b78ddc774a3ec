#pragma once

#include <cstddef>
#include <optional>

#include "pipeline/plan/plan.hpp"
#include "stoker/options.hpp"

namespace stoker::gpu {

struct BackendSettings {
  int buffers = 1;

  /// The bytes of those fields of a batch whose size is known, and whether there are others.
  std::size_t batch_bytes = 0;
  bool batches_vary = false;

  std::size_t slot_bytes = 0;
  std::optional<std::size_t> budget;

  /// With `automatic`, the GPU decodes only if the budget has room for that.
  DecodeMode decoding = DecodeMode::workers;

  std::size_t rows = 1;  ///< The most in a batch.

  /// If pictures change their shape from batch to batch: the bytes that those of one batch are
  /// likely to take, and the pixels in the largest.
  std::size_t picture_bytes = 0;
  std::size_t picture_pixels = 0;
};

/// One sub-batch fills while the other is collated.
constexpr std::size_t kSubBatches = 2;

/// How the back end divides its GPU memory, in bytes.
struct MemoryPlan {
  std::size_t buffer = 0;
  std::size_t sub_batch = 0;
  std::size_t workspace = 0;  ///< For decoding; 0 if that is left to the workers.
  std::size_t canvases = 0;   ///< For effects; 0 if there are none.
  std::size_t staging = 0;    ///< For the work before last passes; 0 if none needs any.
};

/// Throws PipelineError if the budget is too small.
MemoryPlan plan_memory(const BackendSettings& settings, const Plan& pipeline);

}  // namespace stoker::gpu
