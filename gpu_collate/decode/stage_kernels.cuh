#pragma once

// Runs each stage of a decoder as one kernel, with a thread block for a team.

#include <cub/block/block_scan.cuh>

#include "gpu_collate/decode/stages.hpp"
#include "gpu_collate/decode/team.hpp"

namespace stoker::gpu {

struct Add {
  template <class T>
  __device__ T operator()(const T& earlier, const T& later) const {
    return earlier + later;
  }
};

template <int Threads>
struct BlockTeam {
  template <class T>
  struct Own {
    T value;
    __device__ T& operator[](int /*thread*/) { return value; }
  };

  template <class Work>
  __device__ void each(const Work& work) {
    work(static_cast<int>(threadIdx.x));
    __syncthreads();
  }

  template <class Work>
  __device__ bool any_of(const Work& work) {
    return __syncthreads_or(work(static_cast<int>(threadIdx.x))) != 0;
  }

  template <class T>
  __device__ T scan(Own<T>& own) {
    using Scan = cub::BlockScan<T, Threads, cub::BLOCK_SCAN_WARP_SCANS>;
    __shared__ typename Scan::TempStorage storage;
    T all;
    Scan(storage).ExclusiveScan(own.value, own.value, T{}, Add{}, all);
    return all;
  }

  __device__ static int claim(int& counter) { return atomicAdd(&counter, 1); }
  __device__ bool any(const std::uint32_t* flag) { return __syncthreads_or(*flag != 0) != 0; }
};

/// `ends[i]` is the number of teams that work on the items up to and including i.
template <class Stage, class Item>
__global__ void __launch_bounds__(Stage::kThreads)
    run_stage(const Item* __restrict__ items, const int* __restrict__ ends, int count) {
  // A block may have 64 KiB on sm_75. One is left for `item` and the scans' storage.
  static_assert(sizeof(typename Stage::Shared) <= 63 * 1024);
  extern __shared__ uint4 shared[];
  __shared__ Item item;
  const int team_number = blockIdx.x;
  int number = 0;
  for (int first = 0; first == number && first < count; first += Stage::kThreads) {
    const int at = first + threadIdx.x;
    number += __syncthreads_count(at < count && ends[at] <= team_number);
  }
  const int part = team_number - (number == 0 ? 0 : ends[number - 1]);

  BlockTeam<Stage::kThreads> team;
  team.each([&](int thread) { copy_together<Stage::kThreads>(thread, item, items[number]); });
  Stage::run(team, *reinterpret_cast<typename Stage::Shared*>(shared), item, part);
}

template <class Stages>
cudaError_t launch_stages(const DecodeWork& work, cudaStream_t stream) {
  using Item = typename Stages::Item;
  Stages::for_each([&](auto stage, int number) {
    using Stage = decltype(stage);
    if (work.teams[number] == 0) return;
    run_stage<Stage, Item>
        <<<work.teams[number], Stage::kThreads, sizeof(typename Stage::Shared), stream>>>(
            static_cast<const Item*>(work.items), work.ends + number * work.count, work.count);
  });
  return cudaGetLastError();
}

template <class Stages>
cudaError_t load_stages() {
  using Item = typename Stages::Item;
  cudaError_t status = cudaSuccess;
  Stages::for_each([&](auto stage, int /*number*/) {
    using Stage = decltype(stage);
    cudaFuncAttributes attributes;
    if (status == cudaSuccess) status = cudaFuncGetAttributes(&attributes, run_stage<Stage, Item>);
    if (status != cudaSuccess) return;
    status =
        cudaFuncSetAttribute(run_stage<Stage, Item>, cudaFuncAttributeMaxDynamicSharedMemorySize,
                             sizeof(typename Stage::Shared));
  });
  return status;
}

}  // namespace stoker::gpu
