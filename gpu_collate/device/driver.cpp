// Finds the driver and its devices, and turns its errors into messages.

#include "gpu_collate/device/driver.hpp"

#include <dlfcn.h>
#include <unistd.h>

#include "base/text/text.hpp"
#include "gpu_collate/device/cuda.hpp"
#include "stoker/errors.hpp"

namespace stoker::gpu {
namespace {

/// The handle is kept for good: the driver is not made to be unloaded.
Driver open_driver(int flags) {
  void* const library = ::dlopen("libcuda.so.1", RTLD_NOW | flags);
  if (library == nullptr) return {};
  bool whole = true;
  const auto find = [&]<class Function>(Function& function, const char* name) {
    function = reinterpret_cast<Function>(::dlsym(library, name));
    whole = whole && function != nullptr;
  };
  Driver driver;
  find(driver.init, "cuInit");
  find(driver.device_count, "cuDeviceGetCount");
  find(driver.device, "cuDeviceGet");
  find(driver.retain_context, "cuDevicePrimaryCtxRetain");
  find(driver.push_context, "cuCtxPushCurrent_v2");
  find(driver.pop_context, "cuCtxPopCurrent_v2");
  find(driver.context_device, "cuCtxGetDevice");
  return whole ? driver : Driver{};
}

std::string uuid_text(const cudaUUID_t& uuid) {
  std::string text = "GPU";
  for (int i = 0; i < 16; ++i) {
    const bool starts_group = i == 0 || i == 4 || i == 6 || i == 8 || i == 10;
    text +=
        fmt::format("{}{:02x}", starts_group ? "-" : "", static_cast<unsigned char>(uuid.bytes[i]));
  }
  return text;
}

std::string_view advice_for(cudaError_t status) {
  switch (status) {
    case cudaErrorInitializationError:
      return "CUDA cannot be used in a process that was forked after CUDA had started. Fork before "
             "the first use of CUDA, start this process with spawn or exec instead, or set the "
             "device to \"cpu\"";
    case cudaErrorNoKernelImageForDevice:
    case cudaErrorInvalidDeviceFunction:
    case cudaErrorUnsupportedPtxVersion:
    case cudaErrorJitCompilationDisabled:
      return "This build has no code for the GPU. Add its compute capability to the CMake setting "
             "CMAKE_CUDA_ARCHITECTURES, and build again";
    case cudaErrorInsufficientDriver:
    case cudaErrorCallRequiresNewerDriver:
    case cudaErrorCompatNotSupportedOnDevice:
      return "Update the NVIDIA driver, or build Stoker with a CUDA Toolkit that is no newer than "
             "the CUDA version that nvidia-smi shows";
    case cudaErrorSystemDriverMismatch:
      return "The driver's library and its kernel module differ, as after an update: restart the "
             "machine";
    case cudaErrorMemoryAllocation:
      return "Lower the batch size, or the options prefetch and gpu_memory";
    default: return {};
  }
}

/// Whether CUDA failed to start only because the machine has no GPU. Some drivers call that an
/// unknown error.
bool means_no_gpu(cudaError_t status) {
  return status == cudaErrorNoDevice || status == cudaErrorStubLibrary ||
         (status == cudaErrorUnknown && ::access("/dev/nvidiactl", F_OK) != 0);
}

}  // namespace

Driver Driver::load() { return open_driver(0); }
Driver Driver::if_loaded() { return open_driver(RTLD_NOLOAD); }

void check(cudaError_t status, std::string_view action) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // Clears the error, or the next launch would report it.
  const std::string_view advice = advice_for(status);
  throw DeviceError(fmt::format("cannot {}: {} ({}){}{}", action, cudaGetErrorString(status),
                                cudaGetErrorName(status), advice.empty() ? "" : ". ", advice));
}

Visible visible_devices() {
  const Driver driver = Driver::load();
  if (driver.init == nullptr) return {{}, "there is no NVIDIA driver"};
  // In a forked child the runtime still believes that it has started, so the driver is asked.
  auto status = static_cast<cudaError_t>(driver.init(0));
  int count = 0;
  if (status == cudaSuccess) status = cudaGetDeviceCount(&count);
  if (status == cudaErrorInitializationError) check(status, "start CUDA");
  if (status != cudaSuccess) {
    cudaGetLastError();
    if (means_no_gpu(status)) return {{}, cudaGetErrorString(status)};
    const std::string_view advice = advice_for(status);
    return {{},
            fmt::format("{} ({}). {}", cudaGetErrorString(status), cudaGetErrorName(status),
                        advice.empty() ? "See what nvidia-smi says" : advice),
            true};
  }
  Visible visible;
  for (int index = 0; index < count; ++index) {
    cudaDeviceProp gpu{};
    check(cudaGetDeviceProperties(&gpu, index), "ask about a GPU");
    visible.gpus.push_back(
        {index, gpu.name, uuid_text(gpu.uuid), gpu.totalGlobalMem, (10 * gpu.major) + gpu.minor});
  }
  return visible;
}

bool driver_started() {
  const Driver driver = Driver::if_loaded();
  int count = 0;
  return driver.device_count != nullptr && driver.device_count(&count) == CUDA_SUCCESS;
}

std::optional<int> current_device() {
  const Driver driver = Driver::if_loaded();
  CUdevice device = 0;
  if (driver.context_device == nullptr || driver.context_device(&device) != CUDA_SUCCESS) {
    return std::nullopt;
  }
  return device;
}

}  // namespace stoker::gpu
