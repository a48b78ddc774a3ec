#pragma once

#include <string>
#include <vector>

#include "datasets/table.hpp"

namespace stoker {

/// The names in a column, each once: by value if all are whole numbers, and else by their bytes.
std::vector<std::string> classes_in(const Cells& cells, const Advance& advance);

/// Each row's place in `classes`, or `Index::kNoLabel` for an empty cell. Throws BadData.
std::vector<std::int32_t> labels_in(const Cells& cells, const std::vector<std::uint64_t>& lines,
                                    const std::vector<std::string>& classes,
                                    const Advance& advance);

}  // namespace stoker
