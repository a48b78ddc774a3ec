#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "datasets/table.hpp"

namespace stoker {

/// The names in a column, each once: by value if all are whole numbers, and else by their bytes.
std::vector<std::string> classes_in(const Cells& cells, const Advance& advance);

/// The places of two names that differ only in case, punctuation or the form of their letters.
std::optional<std::pair<std::size_t, std::size_t>> find_lookalikes(
    const std::vector<std::string>& classes);

/// Each row's place in `classes`, or `Index::kNoLabel` for an empty cell. Throws BadData.
std::vector<std::int32_t> labels_in(const Cells& cells, const std::vector<std::uint64_t>& lines,
                                    const std::vector<std::string>& classes,
                                    const Advance& advance);

}  // namespace stoker
