#pragma once

// Headers that use this are also compiled by nvcc, as C++17.
#ifdef __CUDACC__
#define STOKER_HOST_DEVICE __host__ __device__
#else
#define STOKER_HOST_DEVICE
#endif
