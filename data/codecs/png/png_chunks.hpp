#pragma once

#include <string_view>

#include "base/tensor/buffer.hpp"
#include "base/tensor/image.hpp"

namespace stoker {

constexpr std::string_view kPngSignature = "\x89PNG\r\n\x1a\n";

/// What a PNG's chunks show before its pixels are read. libpng stops after a crop's last row, so
/// whether it noticed damage would depend on the crop.
struct PngChunks {
  bool has_pixels = false;  ///< There is a whole IDAT chunk.
  bool has_end = false;
  bool checksums_match = true;  ///< Whether every IDAT chunk's CRC is right.

  /// Whether the IDAT chunks are together, and libpng would pass over all that follows them.
  bool is_orderly = true;

  std::size_t stream_bytes = 0;  ///< In all the IDAT chunks.
};

/// Checks the chunks, up to the first that is cut short.
PngChunks survey_png(Bytes file);

/// Copies the zlib stream in the IDAT chunks to `out`, which has the size that `survey_png` found.
void copy_png_stream(Bytes file, MutableBytes out);

/// Whether the complete IDAT chunks hold a whole zlib stream with a correct Adler-32. It stops
/// inflating once there is more data than a picture of `extent` can have.
bool has_whole_png_stream(Bytes file, Extent extent);

}  // namespace stoker
