#include "gpu_collate/collate/kernels.hpp"
#include "gpu_collate/jpeg/kernels.hpp"

namespace stoker::gpu {

cudaError_t launch(const DecodeWork& work, cudaStream_t stream) {
  switch (work.decoder) {
    case DeviceDecoder::jpeg: return jpeg::launch_stages(work, stream);
  }
  return cudaErrorInvalidValue;
}

cudaError_t load_decoder_kernels() { return jpeg::load_stages(); }

}  // namespace stoker::gpu
