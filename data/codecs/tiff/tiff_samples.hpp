#pragma once

#include "data/codecs/image/row_codec.hpp"
#include "data/codecs/tiff/tiff_directory.hpp"
#include "data/codecs/tiff/tiff_reader.hpp"

namespace stoker {

/// How a TIFF's decompressed rows hold their samples.
struct TiffSamples {
  /// Throws BadData for a kind of pixel that is not supported.
  static TiffSamples of(const TiffReader& reader, const TiffDirectory& directory);

  /// Copies `count` pixels of a row, from `first` on, to `out`, as `samples` describes them. A row
  /// of a planar file holds only the channel `plane`.
  void unpack(const std::uint8_t* row, int plane, std::size_t first, std::size_t count,
              std::uint8_t* out) const;

  /// Whether a row needs no `unpack`.
  [[nodiscard]] bool is_plain() const;

  Samples samples{};
  unsigned bits = 8;

  /// The samples in a stored pixel. Those past the channels of `samples` are dropped.
  int stored = 1;
  bool planar = false;
  bool white_is_zero = false;

  /// Luma and chroma, which only libtiff's TIFFRGBAImage turns into colours.
  bool ycbcr = false;
};

}  // namespace stoker
