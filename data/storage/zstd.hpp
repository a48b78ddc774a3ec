#pragma once

#include <string_view>

#include "data/storage/byte_reader.hpp"
#include "data/storage/cache/cache.hpp"

namespace stoker {

/// Whether these first four bytes begin a zstd frame, or a skippable one as `pzstd` writes.
bool is_zstd(std::string_view head);

/// Gives `sink` the content of one frame after another, to the end. Throws BadData.
void decompress_zstd(ByteReader& packed, const Sink& sink);

}  // namespace stoker
