#pragma once

// Maps the arrays of an index from the cache, so that a machine holds them once.
//
// No block is used before its checksum has been seen to be right, and a start checks none, so it
// takes the same time at any size. A block that is wrong has either not been copied from the stored
// listing yet, or is damaged. The two are mended alike: the block is read from the stored listing,
// or else from an index that is built again, and is written into the mapped file.

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "data/listings/cached_index.hpp"
#include "pipeline/index/index_array.hpp"

namespace stoker {

/// What `IndexParts::file` holds.
struct IndexLocation {
  static IndexLocation unpack(Bytes bytes);
  [[nodiscard]] std::vector<std::uint8_t> pack() const;

  std::string path;    ///< In the cache.
  std::string stored;  ///< The stored listing that `path` is a partial copy of, or empty.
  std::uint64_t id = 0;
  std::uint64_t size = 0;

  /// How to list the source again.
  std::vector<std::uint8_t> recipe{};
};

/// Lists the source again, and returns where that put its arrays, if it put them in a file. Given a
/// damaged file, it uses neither that one nor a stored listing. Throws IoFault.
using ListIndexAgain =
    std::function<std::optional<IndexLocation>(std::optional<FileIdentity> damaged)>;

/// `alive` is called during long reads, on the thread that reads. Throws IoFault.
std::shared_ptr<const IndexFile> map_index(IndexLocation location, ListIndexAgain list_again,
                                           std::function<void()> alive);

}  // namespace stoker
