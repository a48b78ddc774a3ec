#pragma once

// Finding, in the index, the columns that decide the order. `key` is the pipeline's key that names
// one. These throw PipelineError.

#include <span>
#include <string_view>

#include "pipeline/index/index.hpp"

namespace stoker {

std::size_t require_column(const Index& index, std::string_view key, std::string_view name);

/// A column's number in every sample.
std::span<const double> require_values(const Index& index, std::string_view key,
                                       std::string_view name);

}  // namespace stoker
