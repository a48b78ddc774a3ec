#pragma once

#include <cstddef>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "stoker/export.hpp"

namespace stoker {

/// The library's version, such as "0.2.0".
STOKER_API std::string_view version();

/// Whether anything in this process has started CUDA, after which a forked child cannot use it.
/// Asking does not start it.
STOKER_API bool cuda_initialized();

/// The GPUs that `CUDA_VISIBLE_DEVICES` leaves visible; 0 without a driver or in a CPU-only build.
/// Asking starts CUDA, but makes no context. Throws `DeviceError` in a child forked after that.
STOKER_API int device_count();

struct GpuInfo {
  int index = 0;
  std::string name{};
  std::string uuid{};
  std::size_t memory_bytes = 0;
  int compute_capability = 0;  ///< 90 for sm_90.

  /// Whether the workers' shared memory can be pinned, so that the GPU copies straight from it.
  bool pins_rings = false;

  /// Why Stoker cannot use it. Empty if it can.
  std::string problem{};
};

/// What Stoker can use on this machine.
struct SystemInfo {
  std::vector<GpuInfo> gpus{};

  /// Why `gpus` is empty.
  std::string no_gpu_reason{};

  /// The cores that workers may run on, and the cgroup's quota in cores.
  int cores = 0;
  std::optional<double> cpu_quota{};
  int default_workers = 0;

  /// The machine's memory, and the cgroup's limit.
  std::size_t memory_bytes = 0;
  std::optional<std::size_t> memory_limit_bytes{};

  std::size_t open_files_limit = 0;

  /// Each as "JPEG (libjpeg-turbo 2.1.5)".
  std::vector<std::string> codecs{};

  /// Empty if it was not found.
  std::filesystem::path worker_program{};
};

/// `SystemInfo::codecs`, found without starting CUDA.
STOKER_API std::vector<std::string> codecs();

/// Looks at the machine. This makes a CUDA context on every visible GPU, to try it.
STOKER_API SystemInfo system_info();

}  // namespace stoker
