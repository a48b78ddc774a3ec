#pragma once

// The host's side of the PNG decoder: it checks frames, lays out memory and plans launches.

#include "gpu_collate/decode/decoder.hpp"
#include "gpu_collate/png/item.hpp"

namespace stoker::gpu::png {

extern const Decoder kDecoder;

/// Lays out the decoding of a packed PNG, whose frame has been checked, to pixels of 1 or 3
/// channels. It touches no memory, and leaves `rejected` and `decode_status` null.
Item lay_out(const PngFrame& frame, int channels, const std::uint8_t* packed,
             const Allocate& allocate);

}  // namespace stoker::gpu::png
