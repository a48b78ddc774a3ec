#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "data/sources/manifest/rows/table.hpp"

namespace stoker {

inline std::string file_path(std::string_view folder, std::string_view name) {
  return std::string(name.starts_with('/') ? "" : folder).append(name);
}

/// Turns a column's cells into the names of files from `folder`, which ends with a slash. Ids get
/// their suffixes. Files that are missing are noted as an omission, and if that is allowed, their
/// rows are set in `dropped`. Throws BadData.
Cells find_named_files(const Cells& cells, const std::string& folder,
                       std::span<const std::uint64_t> lines, const ManifestReading& reading,
                       RowMask& dropped);

}  // namespace stoker
