// Stands in for a model's forward and backward pass. It knows nothing of Stoker.

#include <cuda_bf16.h>

#include "train_step.hpp"

namespace {

constexpr int kThreads = 256;
constexpr int kWarp = 32;

/// A block takes one plane of one image, and a thread every 256th value of it, below `pixels`.
__global__ void add_colors(Minibatch batch, ClassColor* model) {
  const std::int64_t row = blockIdx.x;
  const unsigned channel = blockIdx.y;
  const std::int64_t label = batch.labels[row];
  if (label < 0) return;  // A padding row.

  const __nv_bfloat16* plane = batch.images + (row * kChannels + channel) * batch.pixels;
  float sum = 0;
  for (int i = threadIdx.x; i < batch.pixels; i += kThreads) sum += __bfloat162float(plane[i]);
  for (int step = kWarp / 2; step > 0; step /= 2) sum += __shfl_down_sync(~0U, sum, step);

  if (threadIdx.x % kWarp == 0) {
    atomicAdd(&model[label].channel_sums[channel], static_cast<double>(sum) / batch.pixels);
  }
  if (threadIdx.x == 0 && channel == 0) atomicAdd(&model[label].images, 1.0);
}

}  // namespace

cudaError_t train_step(const Minibatch& batch, ClassColor* model, cudaStream_t stream) {
  add_colors<<<dim3(batch.rows, kChannels), kThreads, 0, stream>>>(batch, model);
  return cudaGetLastError();
}
