// cuda.hpp, for a build without the CUDA Toolkit.

#include "gpu_collate/device/cuda.hpp"
#include "stoker/errors.hpp"

namespace stoker::gpu {
namespace {

constexpr const char* kWhy =
    "this build has no CUDA back end, which needs CUDA Toolkit 12 or later when Stoker is built";

}  // namespace

Visible visible_devices() { return {{}, kWhy}; }
std::shared_ptr<Device> open_device(int /*ordinal*/) { throw DeviceError(kWhy); }
bool driver_started() { return false; }
std::optional<int> current_device() { return std::nullopt; }

TraceRange::TraceRange(const char* /*name*/) {}
TraceRange::~TraceRange() = default;

}  // namespace stoker::gpu
