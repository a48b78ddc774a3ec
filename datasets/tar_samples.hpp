#pragma once

#include "datasets/byte_reader.hpp"
#include "datasets/shard_listing.hpp"

namespace stoker {

/// Groups the files of a tar into samples by their keys, as WebDataset does. Throws BadData.
ShardListing list_tar_samples(ByteReader& reader, const Advance& advance);

}  // namespace stoker
