#include "gpu_collate/collate/kernels.hpp"
#include "gpu_collate/decode/stage_kernels.cuh"
#include "gpu_collate/jpeg/stages.hpp"
#include "gpu_collate/png/stages.hpp"

namespace stoker::gpu {

cudaError_t launch(const DecodeWork& work, cudaStream_t stream) {
  switch (work.decoder) {
    case DeviceDecoder::jpeg: return launch_stages<jpeg::SequentialStages>(work, stream);
    case DeviceDecoder::progressive_jpeg:
      return launch_stages<jpeg::ProgressiveStages>(work, stream);
    case DeviceDecoder::png: return launch_stages<png::AllStages>(work, stream);
  }
  return cudaErrorInvalidValue;
}

cudaError_t load_decoder_kernels() {
  cudaError_t status = load_stages<jpeg::SequentialStages>();
  if (status == cudaSuccess) status = load_stages<jpeg::ProgressiveStages>();
  if (status == cudaSuccess) status = load_stages<png::AllStages>();
  return status;
}

}  // namespace stoker::gpu
