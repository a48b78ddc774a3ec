#pragma once

#include <optional>

#include "data/codecs/image/row_codec.hpp"
#include "data/codecs/png/png_chunks.hpp"
#include "pipeline/pixels/png_stream.hpp"

namespace stoker {

class PngReader;

/// A PNG that is not interlaced, and whose chunks libpng has no complaint about. Only its zlib
/// stream remains to be checked, so a decoder other than libpng can take it.
struct PlainPng {
  /// `reader` has read the file's header. None if the file is not plain.
  static std::optional<PlainPng> of(Bytes file, const PngChunks& chunks, const PngReader& reader);

  /// What to multiply a sample of under 8 bits by. Pillow stretches gray to 255, except that
  /// `unchanged` keeps a single bit as it is.
  [[nodiscard]] unsigned stretch(bool unchanged) const;

  Bytes file;
  std::size_t stream_bytes = 0;
  PngRows rows;
  Samples samples;
};

}  // namespace stoker
