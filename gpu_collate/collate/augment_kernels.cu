#include "gpu_collate/collate/kernels.hpp"
#include "gpu_collate/collate/mix_column.hpp"
#include "pipeline/pixels/effects/effect_runner.hpp"

namespace stoker::gpu {
namespace {

constexpr int kEffectThreads = 1024;
constexpr int kMixers = 128;

struct EffectBlock {
  template <class Work>
  __device__ void each(int count, const Work& work) const {
    for (int i = threadIdx.x; i < count; i += kEffectThreads) work(i);
    __syncthreads();
  }

  template <class Work>
  __device__ void each(Rect rect, const Work& work) const {
    const unsigned width = rect.x.size();
    each(rect.x.size() * rect.y.size(),
         [&](unsigned i) { work(rect.x.begin + i % width, rect.y.begin + i / width); });
  }

  __device__ static void tally(int& counter) { atomicAdd(&counter, 1); }
};

/// A block takes one image after another through all its effects, with a canvas of its own. It
/// touches only that, and the image's row of the batch, whose size the host has checked.
template <int Channels>
__global__ void __launch_bounds__(kEffectThreads) apply_effects(const EffectWork work) {
  __shared__ EffectScratch scratch;
  std::uint8_t* const canvas = work.canvases + blockIdx.x * work.canvas_bytes;
  for (int i = blockIdx.x; i < work.count; i += gridDim.x) {
    EffectRunner<Channels, EffectBlock>({}, scratch, work.items[i], canvas, work.format,
                                        work.lookup)
        .run();
  }
}

/// The host has laid out the tensor, and the runs inside its rows.
template <Encoding Of>
__global__ void __launch_bounds__(kMixers) mix_rows(const __grid_constant__ MixWork work) {
  const std::size_t number = std::size_t{blockIdx.x} * kMixers + threadIdx.x;
  if (number < work.mix.runs() * work.mix.run) mix_column<Of>(work, number);
}

auto mix_rows_for(Encoding encoding) {
  return with_encoding(encoding, [](auto of) { return &mix_rows<decltype(of)::value>; });
}

}  // namespace

cudaError_t launch(const EffectWork& work, cudaStream_t stream) {
  const auto kernel = work.format.channels == 1 ? apply_effects<1> : apply_effects<3>;
  kernel<<<work.teams, kEffectThreads, 0, stream>>>(work);
  return cudaGetLastError();
}

cudaError_t launch(const MixWork& work, cudaStream_t stream) {
  const auto blocks = static_cast<unsigned>((work.mix.runs() * work.mix.run - 1) / kMixers + 1);
  mix_rows_for(work.mix.encoding)<<<blocks, kMixers, 0, stream>>>(work);
  return cudaGetLastError();
}

cudaError_t load_augment_kernels() {
  cudaError_t status = load_kernel(apply_effects<1>);
  if (status == cudaSuccess) status = load_kernel(apply_effects<3>);
  for (const Encoding encoding :
       {Encoding::bytes, Encoding::float16, Encoding::bfloat16, Encoding::float32}) {
    if (status == cudaSuccess) status = load_kernel(mix_rows_for(encoding));
  }
  return status;
}

}  // namespace stoker::gpu
