#pragma once

// Tells a JPEG that lacks only its end marker from one that is cut short. That takes a decoding of
// all its scans, so it is done only for files without the marker.

#include <cstdint>
#include <vector>

#include "base/tensor/buffer.hpp"
#include "stoker/pipeline.hpp"

namespace stoker {

/// The file with an end marker, and without the padding that was in its place. The file's size in
/// pixels must be within the limits. Throws BadData unless all the picture's data is there.
std::vector<std::uint8_t> with_end_marker(Bytes file, const Limits& limits);

}  // namespace stoker
