#pragma once

#include <vector>

#include "data/sources/arrays/row_source.hpp"

namespace stoker {

/// Finds the files of a `Tokens` source, unpacks them, and checks that they hold tokens of its
/// dtype. Each row of a block is one token. Throws PipelineError.
std::vector<RowBlock> find_token_files(const Tokens& spec, const Limits& limits, Progress& progress,
                                       Omissions& omissions);

}  // namespace stoker
