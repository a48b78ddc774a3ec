#pragma once

#include <cuda_runtime_api.h>

#include <cstdint>

struct __nv_bfloat16;  // NOLINT(bugprone-reserved-identifier): CUDA's name

inline constexpr int kChannels = 3;

/// What the "model" has learnt about one class.
struct ClassColor {
  double images;
  double channel_sums[kChannels];  // NOLINT(modernize-avoid-c-arrays): device code indexes it
};

/// A batch on the GPU: `rows` images of `kChannels` planes, each of `pixels` values.
struct Minibatch {
  const __nv_bfloat16* images;
  const std::int64_t* labels;
  int rows;
  int pixels;
};

/// Queues a kernel that adds each image's mean colour to its class in `model`, which is on the GPU.
cudaError_t train_step(const Minibatch& batch, ClassColor* model, cudaStream_t stream);
