#pragma once

#include <cuda_runtime_api.h>
#include <fmt/core.h>

#include <cstddef>
#include <cstdio>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>

namespace stoker::yardstick {

inline void check(cudaError_t status, std::string_view call) {
  if (status != cudaSuccess) {
    throw std::runtime_error(fmt::format("{} failed with {}", call, cudaGetErrorName(status)));
  }
}

// A deleter for CUDA and nvJPEG handles; both report success as 0.
template <auto release>
struct Release {
  template <typename Resource>
  void operator()(Resource* resource) const {
    if (const int status = static_cast<int>(release(resource)); status != 0) {
      std::fprintf(stderr, "releasing a GPU resource failed with status %d\n", status);
    }
  }
};

template <typename Handle, auto release>
using Owner = std::unique_ptr<std::remove_pointer_t<Handle>, Release<release>>;

using Stream = Owner<cudaStream_t, cudaStreamDestroy>;
using DeviceMemory = Owner<unsigned char*, cudaFree>;
using PinnedMemory = Owner<unsigned char*, cudaFreeHost>;

inline Stream make_stream() {
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "cudaStreamCreateWithFlags");
  return Stream(stream);
}

inline DeviceMemory allocate_on_device(std::size_t bytes) {
  void* memory = nullptr;
  check(cudaMalloc(&memory, bytes), "cudaMalloc");
  return DeviceMemory(static_cast<unsigned char*>(memory));
}

inline PinnedMemory allocate_pinned(std::size_t bytes) {
  void* memory = nullptr;
  check(cudaMallocHost(&memory, bytes), "cudaMallocHost");
  return PinnedMemory(static_cast<unsigned char*>(memory));
}

// The result to print in place of a measurement if this machine has no GPU. A GPU that is there but
// does not work is an error instead.
inline std::optional<std::string> skip_without_gpu() {
  int count = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  if (status == cudaErrorNoDevice || status == cudaErrorInsufficientDriver ||
      status == cudaErrorStubLibrary) {
    return fmt::format(R"json({{"skipped":"no GPU ({})"}})json", cudaGetErrorName(status));
  }
  check(status, "cudaGetDeviceCount");
  return std::nullopt;
}

}  // namespace stoker::yardstick
