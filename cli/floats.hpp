#pragma once

#include <string_view>
#include <vector>

#include "stoker/batch.hpp"

namespace stoker::cli {

/// The elements of a uint8, float16, bfloat16 or float32 tensor, exactly, in row-major order.
std::vector<float> floats_of(const Batch& batch, std::string_view field);

}  // namespace stoker::cli
