#include "loader/session/choose_gpu.hpp"

#include <cstdlib>

#include "base/system/log.hpp"
#include "base/text/text.hpp"
#include "stoker/errors.hpp"

namespace stoker {
namespace {

std::string describe(const gpu::Visible& visible) {
  std::string text = visible.gpus.empty() ? "no GPU is visible: " + visible.why_none : "visible: ";
  for (const GpuInfo& gpu : visible.gpus) {
    text +=
        fmt::format("{}cuda:{} ({}, {})", gpu.index > 0 ? ", " : "", gpu.index, gpu.name, gpu.uuid);
  }
  if (const char* const setting = std::getenv("CUDA_VISIBLE_DEVICES")) {
    text += fmt::format("; CUDA_VISIBLE_DEVICES is \"{}\"", setting);
  }
  return text;
}

bool gpus_are_hidden() {
  const char* const setting = std::getenv("CUDA_VISIBLE_DEVICES");
  return setting != nullptr && (*setting == '\0' || *setting == '-');
}

}  // namespace

std::optional<int> choose_gpu(const Options& options, const gpu::Visible& visible,
                              std::optional<int> current) {
  const auto count = static_cast<int>(visible.gpus.size());
  if (visible.driver_fails && !gpus_are_hidden()) {
    throw DeviceError(
        fmt::format(R"(the GPU cannot be used: {}. To do without it, set the device to "cpu")",
                    visible.why_none));
  }
  if (count == 0 && !options.device.is_cuda()) {
    log::info(fmt::format("using the CPU back end ({})", describe(visible)));
    return std::nullopt;
  }
  if (count == 0 || options.device.index() >= count) {
    throw DeviceError(
        fmt::format("device {} is not there; {}{}", options.device.to_string(), describe(visible),
                    count == 0 ? R"( (to do without a GPU, set the device to "cpu"))" : ""));
  }
  if (options.device.index() >= 0) return options.device.index();
  // A launcher may show each rank its own GPU only, or put several ranks on one.
  if (options.shard.local_rank >= 0) return options.shard.local_rank % count;
  return current.value_or(0);
}

std::shared_ptr<gpu::Device> open_gpu(const Options& options, std::optional<int> current) {
  if (options.device == Device::cpu()) return nullptr;
  const auto ordinal = choose_gpu(options, gpu::visible_devices(), current);
  return ordinal ? gpu::open_device(*ordinal) : nullptr;
}

}  // namespace stoker
