#pragma once

#include "data/sources/shards/shard_listing.hpp"
#include "data/storage/byte_reader.hpp"

namespace stoker {

/// Groups the files of a tar into samples by their keys, as WebDataset does. Throws BadData.
ShardListing list_tar_samples(ByteReader& reader, const Advance& advance);

}  // namespace stoker
