#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/text/url.hpp"
#include "data/sources/manifest/rows/table.hpp"

namespace stoker {

inline std::string file_path(std::string_view folder, std::string_view name) {
  return std::string(name.starts_with('/') || is_url(name) ? "" : folder).append(name);
}

/// Where the relative names in the manifest at this path start. It ends with a slash.
std::string folder_of_names(const Manifest& spec, std::string_view manifest);

/// Checking every file would cost millions of requests at each start, so only those of these rows
/// are checked. If they all exist, a missing file is found only when it is read.
std::vector<std::size_t> rows_to_check(std::size_t rows);

struct NamedFiles {
  Cells names;

  /// Whether the names, or the rows that are left, depend on more than those checks.
  bool were_all_looked_for = false;
};

/// Turns a column's cells into names of files, adding a suffix to ids that lack one. Missing files
/// are noted as an omission, and if that is allowed, their rows are set in `dropped`. Throws
/// BadData.
NamedFiles find_named_files(const Cells& cells, const RowLines& lines,
                            const ManifestReading& reading, RowMask& dropped);

}  // namespace stoker
