#pragma once

#include <cuda_runtime_api.h>

#include "gpu_collate/collate/work.hpp"

namespace stoker::gpu::jpeg {

cudaError_t launch_stages(const DecodeWork& work, cudaStream_t stream);
cudaError_t load_stages();

}  // namespace stoker::gpu::jpeg
