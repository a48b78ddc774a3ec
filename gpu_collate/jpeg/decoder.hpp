#pragma once

// The host's side of the JPEG decoder: it checks frames, lays out memory and plans launches.

#include <functional>

#include "gpu_collate/decode/decoder.hpp"
#include "gpu_collate/jpeg/item.hpp"

namespace stoker::gpu::jpeg {

extern const Decoder kDecoder;

/// Lays out the decoding of a packed scan, whose frame has been checked, to pixels of 1 or 3
/// channels. It gets each array of its working memory from `allocate`, aligned to 16 bytes at
/// least. It touches no memory, and leaves `rejected` and `decode_status` null.
Item lay_out(const JpegFrame& frame, int channels, const std::uint8_t* packed,
             const std::function<std::uint8_t*(std::size_t bytes)>& allocate);

}  // namespace stoker::gpu::jpeg
