#include "stoker/system.hpp"

#include "data/codecs/image/image_decoder.hpp"
#include "gpu_collate/device/cuda.hpp"
#include "shm/ring_layout.hpp"
#include "shm/segment.hpp"
#include "stoker/errors.hpp"
#include "workers/pool/program.hpp"
#include "workers/pool/resources.hpp"

namespace stoker {
namespace {

void try_gpu(GpuInfo& info) {
  try {
    const Segment ring = Segment::create("stoker-ring", kLeastRingBytes);
    const auto device = gpu::open_device(info.index);
    info.pins_rings = device->pin(ring.bytes()) != nullptr;
  } catch (const DeviceError& error) {
    info.problem = error.what();
  }
}

}  // namespace

std::string_view version() { return STOKER_VERSION; }
bool cuda_initialized() { return gpu::driver_started(); }
int device_count() { return static_cast<int>(gpu::visible_devices().gpus.size()); }

std::vector<std::string> codecs() { return codec_descriptions(); }

SystemInfo system_info() {
  gpu::Visible visible = gpu::visible_devices();
  for (GpuInfo& gpu : visible.gpus) try_gpu(gpu);
  const Resources resources = Resources::of_this_process();
  SystemInfo info{.gpus = std::move(visible.gpus),
                  .no_gpu_reason = std::move(visible.why_none),
                  .cores = resources.cores,
                  .cpu_quota = resources.cgroup.cores,
                  .default_workers = resources.default_workers(1),
                  .memory_bytes = resources.memory_bytes,
                  .memory_limit_bytes = resources.cgroup.memory_bytes,
                  .open_files_limit = resources.open_files,
                  .codecs = codec_descriptions()};
  try {
    info.worker_program = find_worker_program();
  } catch (const WorkerError&) {
    info.worker_program.clear();
  }
  return info;
}

}  // namespace stoker
