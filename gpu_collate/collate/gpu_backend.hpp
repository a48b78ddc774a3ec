#pragma once

#include <memory>
#include <optional>

#include "gpu_collate/device/device.hpp"
#include "pipeline/plan/backend.hpp"
#include "pipeline/plan/plan.hpp"
#include "stoker/options.hpp"

namespace stoker::gpu {

struct BackendSettings {
  int buffers = 1;

  /// Of the fields of a batch whose size is known, and whether there are others.
  std::size_t batch_bytes = 0;
  bool batches_vary = false;

  std::size_t slot_bytes = 0;
  std::optional<std::size_t> budget;

  /// With `automatic`, JPEGs are decoded only if the budget has room for that.
  JpegMode jpeg = JpegMode::workers;

  std::size_t rows = 1;  ///< The most in a batch.
};

/// Takes all the GPU memory that it will ever use. Throws PipelineError if the budget is too small.
std::unique_ptr<Backend> make_backend(std::shared_ptr<Device> device,
                                      std::shared_ptr<const Plan> plan,
                                      const BackendSettings& settings);

}  // namespace stoker::gpu
