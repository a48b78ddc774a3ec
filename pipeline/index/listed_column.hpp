#pragma once

// Looks up the columns that the order depends on, such as weights. These throw PipelineError, whose
// message starts with `key`, the pipeline's key that named the column.

#include <span>
#include <string_view>

#include "pipeline/index/index.hpp"

namespace stoker {

std::size_t require_column(const Index& index, std::string_view key, std::string_view name);

/// Returns every sample's value in a column of numbers.
std::span<const double> require_values(const Index& index, std::string_view key,
                                       std::string_view name);

}  // namespace stoker
