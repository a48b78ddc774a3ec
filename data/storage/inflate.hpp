#pragma once

#include "data/storage/byte_reader.hpp"
#include "data/storage/cache.hpp"
#include "stoker/pipeline.hpp"

namespace stoker {

/// Inflates gzip members, or zlib streams, one after another to the end. Throws BadData.
void inflate_all(ByteReader& packed, const Sink& sink);

/// The file's inflated copy in the cache, which is made if it is not there. Throws BadData past
/// `limits.inflation`. `check_start` is given the first bytes, and may throw to spare the work.
DataFile inflated(const DataFile& file, const Limits& limits, const Advance& advance,
                  const Sink& check_start = {});

/// The same if the file begins as gzip does, and else the file itself.
DataFile inflated_if_gzip(const DataFile& file, const Limits& limits, const Advance& advance,
                          const Sink& check_start = {});

}  // namespace stoker
