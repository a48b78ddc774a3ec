#pragma once

#include <cstddef>
#include <memory>

#include "pipeline/plan/backend.hpp"

namespace stoker {

/// Holds batches in host memory. Workers finish every sample, so it only puts bytes in place.
/// A buffer takes memory as it needs it, up to `capacity`.
std::unique_ptr<Backend> make_cpu_backend(int buffers, std::size_t capacity);

}  // namespace stoker
