#pragma once

#include <string_view>
#include <vector>

#include "stoker/batch.hpp"

namespace stoker::cli {

/// The elements of a tensor in row-major order, rounded if float32 cannot hold them.
std::vector<float> floats_of(const Batch& batch, std::string_view field);

}  // namespace stoker::cli
