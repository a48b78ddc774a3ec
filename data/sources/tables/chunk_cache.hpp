#pragma once

// Keeps decoded chunks in the machine's cache, where all workers, ranks and later runs find them.

#include <memory>
#include <string>

#include "data/sources/tables/table_file.hpp"
#include "data/storage/cache/cache.hpp"
#include "data/storage/cache/cache_file.hpp"

namespace stoker {

/// The cache's entry for one chunk of one version of a file.
class CachedChunk {
 public:
  CachedChunk(const StoredFile& file, const ChunkPlace& place);

  /// Returns null if it is not there.
  [[nodiscard]] std::shared_ptr<const CacheFile> find() const;

  /// Calls `make`, unless another process makes it meanwhile. Throws CacheFault if no cache folder
  /// can be written.
  std::shared_ptr<const CacheFile> make(
      const Advance& advance, const std::function<void(const Sink&, const Advance&)>& make) const;

 private:
  [[nodiscard]] std::shared_ptr<const CacheFile> find_in(const std::string& root) const;

  std::string folder_;
  std::string name_;
};

}  // namespace stoker
