#pragma once

#include <cstddef>
#include <functional>

#include "data/codecs/image/image_decoder.hpp"

namespace stoker {

/// Gives the first `most` bytes of a file, or all of a shorter one.
using ReadStart = std::function<Bytes(std::size_t most)>;

/// The size that decoding a file would give. Of a JPEG, and of a PNG whose orientation is ignored,
/// it reads only the start. Throws BadData.
Extent picture_size(const ReadStart& read, Exif exif, const Limits& limits, ImageDecoder& decoder);

}  // namespace stoker
