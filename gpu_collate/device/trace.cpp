#include <nvtx3/nvToolsExt.h>

#include "gpu_collate/device/cuda.hpp"

namespace stoker::gpu {

TraceRange::TraceRange(const char* name) { nvtxRangePushA(name); }
TraceRange::~TraceRange() { nvtxRangePop(); }

}  // namespace stoker::gpu
