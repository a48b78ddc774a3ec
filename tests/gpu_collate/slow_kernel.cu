#include "tests/gpu_collate/slow_kernel.hpp"

namespace test {
namespace {

__global__ void wait_then_copy(char* to, const char* from, std::size_t bytes, long long cycles) {
  for (const long long start = clock64(); clock64() - start < cycles;) __nanosleep(1000);
  for (std::size_t i = threadIdx.x; i < bytes; i += blockDim.x) to[i] = from[i];
}

}  // namespace

cudaError_t copy_slowly(void* to, const void* from, std::size_t bytes, int microseconds,
                        cudaStream_t stream) {
  constexpr long long kCyclesEach = 2000;
  wait_then_copy<<<1, 256, 0, stream>>>(static_cast<char*>(to), static_cast<const char*>(from),
                                        bytes, microseconds * kCyclesEach);
  return cudaGetLastError();
}

}  // namespace test
