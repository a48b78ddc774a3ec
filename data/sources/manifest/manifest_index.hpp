#pragma once

#include "data/listings/listings.hpp"
#include "data/sources/manifest/rows/table.hpp"
#include "data/storage/file_set.hpp"

namespace stoker::manifest_index {

/// A table that is not empty if any cell refers to the text in its manifest.
constexpr std::size_t kHasReferences = FileSet::kTables;

/// Gives each column its type, and makes the index, with a group for each file. `root` is the
/// folder that holds them all. Throws BadData or IoFault.
Listings::Made build(Table table, std::string_view root, const ManifestReading& reading);

}  // namespace stoker::manifest_index
