#pragma once

// Headers that use this are also compiled by nvcc, as C++17.
#ifdef __CUDACC__
#define STOKER_HOST_DEVICE __host__ __device__
#else
#define STOKER_HOST_DEVICE
#endif

#ifdef __CUDA_ARCH__
#define STOKER_UNROLL _Pragma("unroll")
#else
#define STOKER_UNROLL
#endif
