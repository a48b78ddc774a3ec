#pragma once

#include <optional>
#include <string>
#include <vector>

#include "data/sources/arrays/row_source.hpp"

namespace stoker {

/// Two columns are paired row by row, so their files must come in one order. This says why they
/// seem not to, if their names or their numbers of rows show it. Both have as many rows in all.
std::optional<std::string> why_not_paired(const std::vector<RowBlock>& one,
                                          const std::vector<RowBlock>& other);

}  // namespace stoker
