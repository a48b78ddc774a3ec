#pragma once

// This machine's disk cache, which STOKER_CACHE_DIR and STOKER_CACHE_SIZE set.

#include <cstdint>
#include <filesystem>
#include <vector>

#include "stoker/export.hpp"

namespace stoker {

/// One folder of the cache. Sizes are those on the disk.
struct CacheUsage {
  std::filesystem::path folder{};
  std::uint64_t limit_bytes = 0;
  std::uint64_t download_bytes = 0;

  /// Listings, indexes and unpacked copies.
  std::uint64_t derived_bytes = 0;
};

/// The cache's folder, and then the one that stands in when that cannot be written, if it exists.
/// This looks at every file. Throws `PipelineError` if STOKER_CACHE_SIZE is malformed.
STOKER_API std::vector<CacheUsage> cache_usage();

/// Removes all but the indexes and copies that running loaders use, and returns the bytes freed.
/// Those loaders go on, and download again what they need.
STOKER_API std::uint64_t clear_cache();

}  // namespace stoker
