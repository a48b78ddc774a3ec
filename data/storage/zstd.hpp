#pragma once

#include <string_view>

#include "data/storage/decompressor.hpp"

namespace stoker {

/// Whether these first four bytes begin a zstd frame, or a skippable one as `pzstd` writes.
bool is_zstd(std::string_view head);

/// Gives the content of one frame after another.
std::unique_ptr<Decompressor> zstd_decompressor();

}  // namespace stoker
