#pragma once

#include "data/storage/byte_reader.hpp"
#include "data/storage/cache/cache.hpp"
#include "stoker/pipeline.hpp"

namespace stoker {

/// Inflates gzip members, or zlib streams, one after another to the end. The result throws BadData,
/// and `packed` must outlive it.
Pull inflating(ByteReader& packed);

/// Gives `sink` all the bytes of `inflating`.
void inflate_all(ByteReader& packed, const Sink& sink);

/// The file's inflated copy in the cache, which is made if it is not there. Throws BadData past
/// `limits.inflation`. `check_start` sees the first bytes, and may throw to stop early.
DataFile inflated(const DataFile& file, const Limits& limits, const Advance& advance,
                  const Sink& check_start = {});

/// Returns `inflated` for a gzip file, and any other file unchanged.
DataFile inflated_if_gzip(const DataFile& file, const Limits& limits, const Advance& advance,
                          const Sink& check_start = {});

/// The same for gzip and zstd.
DataFile inflated_if_compressed(const DataFile& file, const Limits& limits, const Advance& advance,
                                const Sink& check_start = {});

}  // namespace stoker
