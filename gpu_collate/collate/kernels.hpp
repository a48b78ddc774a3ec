#pragma once

#include <cuda_runtime_api.h>

#include "gpu_collate/collate/work.hpp"

namespace stoker::gpu {

// Each queues its kernels on the current context, and returns the status of that.
cudaError_t launch(const DecodeWork& work, cudaStream_t stream);
cudaError_t launch(const ImageWork& work, cudaStream_t stream);
cudaError_t launch(const EffectWork& work, cudaStream_t stream);
cudaError_t launch(const MixWork& work, cudaStream_t stream);
cudaError_t launch(const CopyWork& work, cudaStream_t stream);
cudaError_t launch(const MoveWork& work, cudaStream_t stream);

// These load every kernel now. Left to its first launch, loading one may wait for the whole device.
cudaError_t load_kernels();
cudaError_t load_decoder_kernels();
cudaError_t load_augment_kernels();
cudaError_t load_move_kernel();

template <class Kernel>
cudaError_t load_kernel(Kernel* kernel) {
  cudaFuncAttributes attributes;
  return cudaFuncGetAttributes(&attributes, reinterpret_cast<const void*>(kernel));
}

}  // namespace stoker::gpu
