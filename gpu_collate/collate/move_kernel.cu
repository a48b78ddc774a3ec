#include <algorithm>

#include "gpu_collate/collate/kernels.hpp"
#include "gpu_collate/collate/move.hpp"

namespace stoker::gpu {
namespace {

constexpr int kThreads = 128;
constexpr std::size_t kBytesABlock = 16384;

/// Enough blocks to fill any GPU. Every item gets as many as the longest needs, and a short item
/// leaves some idle.
constexpr std::size_t kMostBlocks = 16384;

/// A column of blocks does one item, which the host has laid out inside the batch's buffer.
__global__ void __launch_bounds__(kThreads) move_items(const MoveItem* items) {
  const MoveItem item = items[blockIdx.x];
  move_item(item, blockIdx.y, gridDim.y, threadIdx.x, kThreads);
}

}  // namespace

cudaError_t launch(const MoveWork& work, cudaStream_t stream) {
  const std::size_t shares = std::min(work.longest / kBytesABlock, kMostBlocks / work.count) + 1;
  move_items<<<dim3(work.count, static_cast<unsigned>(shares)), kThreads, 0, stream>>>(work.items);
  return cudaGetLastError();
}

cudaError_t load_move_kernel() { return load_kernel(move_items); }

}  // namespace stoker::gpu
