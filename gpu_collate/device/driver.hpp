#pragma once

#include <cuda.h>
#include <cuda_runtime_api.h>

#include <string_view>

namespace stoker::gpu {

/// The few driver functions for which the runtime has no equivalent. They are looked up at run
/// time, so that Stoker loads on a machine without a driver.
struct Driver {
  decltype(&cuInit) init = nullptr;
  decltype(&cuDeviceGetCount) device_count = nullptr;
  decltype(&cuDeviceGet) device = nullptr;
  decltype(&cuDevicePrimaryCtxRetain) retain_context = nullptr;
  decltype(&cuCtxPushCurrent) push_context = nullptr;
  decltype(&cuCtxPopCurrent) pop_context = nullptr;
  decltype(&cuCtxGetDevice) context_device = nullptr;

  /// Loads the driver's library if need be. All null if there is none.
  static Driver load();

  /// All null unless this process has already loaded it.
  static Driver if_loaded();
};

/// Throws DeviceError, with advice where there is some, unless the status is success.
void check(cudaError_t status, std::string_view action);

/// The driver's codes have the numbers of the runtime's.
inline void check(CUresult status, std::string_view action) {
  check(static_cast<cudaError_t>(status), action);
}

}  // namespace stoker::gpu
