#pragma once

// Decides whether a table's numbers have a decimal point or a decimal comma. These throw BadData.

#include <span>

#include "data/sources/manifest/rows/table.hpp"

namespace stoker {

/// One mark serves the whole table, so that "1.200" is not taken for a fraction beside a "0,5".
/// `columns` are those that may be numbers.
char find_decimal_mark(const Table& table, std::span<const Cells* const> columns,
                       const ManifestReading& reading);

/// Refuses a column that is not numbers with `mark`, but would be with the other.
void require_no_other_mark(const Cells& cells, char mark, std::span<const std::uint64_t> lines,
                           const Advance& advance);

}  // namespace stoker
