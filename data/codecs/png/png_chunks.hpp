#pragma once

// Checks a PNG's chunks before libpng reads its pixels. libpng stops at a window's last row, so
// what it finds would depend on the window.

#include "base/tensor/buffer.hpp"
#include "base/tensor/image.hpp"

namespace stoker {

struct PngChunks {
  bool has_pixels = false;  ///< There is a whole IDAT chunk.
  bool has_end = false;
  bool checksums_match = true;  ///< Those of the IDAT chunks.
};

/// Looks over the chunks that are whole.
PngChunks survey_png(Bytes file);

/// Whether the whole IDAT chunks hold a zlib stream that ends, with the right checksum of its own.
/// `extent` bounds the work.
bool has_whole_png_stream(Bytes file, Extent extent);

}  // namespace stoker
