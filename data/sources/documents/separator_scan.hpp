#pragma once

#include <cstdint>

#include "data/sources/arrays/row_source.hpp"

namespace stoker {

/// Reads all of a file's tokens, and returns the length, as an int32, of each document that ends
/// with a separator. `separator` is that token's bytes as the file has them. A `large` file is read
/// on several threads. Throws BadData or IoFault.
Spill<std::uint8_t> scan_for_separator(const RowBlock& tokens, std::uint64_t separator, bool large,
                                       const Advance& advance);

/// The number as a length. Throws BadData past the limit.
std::int32_t document_length(std::uint64_t tokens);

}  // namespace stoker
