#pragma once

// The host's side of the JPEG decoders: it checks frames, lays out memory and plans launches.

#include "gpu_collate/decode/decoder.hpp"
#include "gpu_collate/jpeg/item.hpp"
#include "gpu_collate/jpeg/progressive.hpp"

namespace stoker::gpu::jpeg {

extern const Decoder kSequentialDecoder;
extern const Decoder kProgressiveDecoder;

/// These lay out the decoding of a packed image, whose frame has been checked, to pixels of 1 or 3
/// channels. They touch no memory, and leave `rejected` and `decode_status` null.
Item lay_out(const JpegFrame& frame, int channels, const std::uint8_t* packed,
             const Allocate& allocate);
ProgressiveItem lay_out(const ProgressiveFrame& frame, int channels, const std::uint8_t* packed,
                        const Allocate& allocate);

}  // namespace stoker::gpu::jpeg
