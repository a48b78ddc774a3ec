#pragma once

// Manifests with a file and a label on each line, and blanks between the two.

#include <string_view>

#include "data/sources/manifest/rows/table.hpp"

namespace stoker {

/// How many of the first lines look like `file label`, or 0 if fewer than half do.
std::size_t count_list_lines(std::string_view text);

Table read_list(std::string_view text, const ManifestReading& reading);

}  // namespace stoker
