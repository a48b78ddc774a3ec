#pragma once

#include <optional>
#include <string>
#include <vector>

#include "data/sources/arrays/row_source.hpp"

namespace stoker {

/// Two columns with the same number of rows are paired row by row, so their files must be in the
/// same order. If the files' names or row counts suggest that they are not, this returns why.
std::optional<std::string> why_not_paired(const std::vector<RowBlock>& one,
                                          const std::vector<RowBlock>& other);

}  // namespace stoker
