#pragma once

// The last resort for a compressed file whose copy has no room, on disk or in memory: whatever is
// read is decompressed again. With gzip that starts from the nearest of the checkpoints that the
// process keeps. zstd allows none, so a read that goes back starts from the file's beginning.

#include <cstdint>
#include <memory>
#include <string>

#include "data/storage/data_file.hpp"

namespace stoker {

/// What stands in `DataFile::copy` for such a file, which decompresses to `size` bytes.
std::string copy_on_demand(std::uint64_t size);

/// Returns null unless `file.copy` came from `copy_on_demand`.
std::shared_ptr<const StoredFile> open_copy_on_demand(const DataFile& file);

}  // namespace stoker
