#pragma once

// Checks a PNG's chunks before libpng reads its pixels. libpng stops after a crop's last row, so
// whether it noticed damage would depend on the crop.

#include "base/tensor/buffer.hpp"
#include "base/tensor/image.hpp"

namespace stoker {

struct PngChunks {
  bool has_pixels = false;  ///< There is a whole IDAT chunk.
  bool has_end = false;
  bool checksums_match = true;  ///< Whether every IDAT chunk's CRC is right.
};

/// Checks the chunks, up to the first that is cut short.
PngChunks survey_png(Bytes file);

/// Whether the complete IDAT chunks hold a whole zlib stream with a correct Adler-32. It stops
/// inflating once there is more data than a picture of `extent` can have.
bool has_whole_png_stream(Bytes file, Extent extent);

}  // namespace stoker
