#pragma once

#include <functional>

#include "gpu_collate/jpeg/item.hpp"

namespace stoker::gpu::jpeg {

/// Lays out the decoding of a packed scan, whose frame has been checked, to pixels of 1 or 3
/// channels. It gets each array of its working memory from `allocate`, aligned to 16 bytes at
/// least. It touches no memory, and leaves `doubted` and `verdict` null.
Item lay_out(const JpegFrame& frame, int channels, const std::uint8_t* packed,
             const std::function<std::uint8_t*(std::size_t bytes)>& allocate);

/// The more bits a block has, the fewer blocks end with a code at which a guess can fall into step.
/// Images should be launched in this order, so that the slowest to settle start first.
bool settles_later(const Item& one, const Item& other);

}  // namespace stoker::gpu::jpeg
