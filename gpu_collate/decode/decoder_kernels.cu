#include "gpu_collate/collate/kernels.hpp"
#include "gpu_collate/decode/stage_kernels.cuh"
#include "gpu_collate/jpeg/stages.hpp"

namespace stoker::gpu {

cudaError_t launch(const DecodeWork& work, cudaStream_t stream) {
  switch (work.decoder) {
    case DeviceDecoder::jpeg: return launch_stages<jpeg::SequentialStages>(work, stream);
  }
  return cudaErrorInvalidValue;
}

cudaError_t load_decoder_kernels() { return load_stages<jpeg::SequentialStages>(); }

}  // namespace stoker::gpu
