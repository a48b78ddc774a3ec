#pragma once

// All that the rest of Stoker asks of CUDA. A build without the Toolkit answers that there is none.

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "gpu_collate/device/device.hpp"
#include "stoker/system.hpp"

namespace stoker::gpu {

struct Visible {
  std::vector<GpuInfo> gpus;
  std::string why_none;

  /// Whether `gpus` is empty because the driver fails, and not for want of a GPU.
  bool driver_fails = false;
};

/// Starts the driver, but makes no context. Throws DeviceError in a child forked after CUDA
/// started.
Visible visible_devices();

/// Makes the context of a visible device, and loads the kernels. Throws DeviceError.
std::shared_ptr<Device> open_device(int ordinal);

// These two never start CUDA.
bool driver_started();
std::optional<int> current_device();

/// An NVTX range on this thread, for as long as the object lives. It makes no CUDA call.
class TraceRange {
 public:
  explicit TraceRange(const char* name);
  TraceRange(const TraceRange&) = delete;
  TraceRange& operator=(const TraceRange&) = delete;
  ~TraceRange();  // NOLINT(performance-trivially-destructible): it is not, with CUDA
};

}  // namespace stoker::gpu
