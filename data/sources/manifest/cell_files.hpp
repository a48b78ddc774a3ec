#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "data/sources/manifest/rows/table.hpp"

namespace stoker {

inline std::string file_path(std::string_view folder, std::string_view name) {
  return std::string(name.starts_with('/') ? "" : folder).append(name);
}

/// Turns a column's cells into names of files relative to `folder`, which ends with a slash, adding
/// a suffix to ids that lack one. Missing files are noted as an omission, and if that is allowed,
/// their rows are set in `dropped`. Throws BadData.
Cells find_named_files(const Cells& cells, const std::string& folder,
                       std::span<const std::uint64_t> lines, const ManifestReading& reading,
                       RowMask& dropped);

}  // namespace stoker
