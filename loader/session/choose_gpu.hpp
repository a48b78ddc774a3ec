#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "gpu_collate/device/cuda.hpp"
#include "stoker/options.hpp"

namespace stoker {

/// The ordinal of the GPU to use, or none for the CPU. `current` is the calling thread's device.
/// Throws DeviceError, listing what is visible, if the one asked for is not; and even for
/// `auto`, if the machine has a GPU whose driver fails.
std::optional<int> choose_gpu(const Options& options, const gpu::Visible& visible,
                              std::optional<int> current);

/// Opens a loader's GPU, on the loader's thread. Null stands for the CPU.
using GpuOpener =
    std::function<std::shared_ptr<gpu::Device>(const Options&, std::optional<int> current)>;

/// The opener that uses CUDA.
std::shared_ptr<gpu::Device> open_gpu(const Options& options, std::optional<int> current);

}  // namespace stoker
