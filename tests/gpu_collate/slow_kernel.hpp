#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>

namespace test {

/// Queues a kernel that waits this long, and only then copies device memory.
cudaError_t copy_slowly(void* to, const void* from, std::size_t bytes, int microseconds,
                        cudaStream_t stream);

}  // namespace test
