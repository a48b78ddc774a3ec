#pragma once

#include "data/codecs/png/plain_png.hpp"

namespace stoker {

/// Packs a PNG for the GPU, as pipeline/pixels/png_stream.hpp lays it out.
class PngPacker {
 public:
  /// None if the file is past the GPU decoder's limits.
  std::optional<Packing> open(const PlainPng& png, const PackRequest& request);

  /// Returns false if the stream does not begin as zlib requires.
  bool pack(const PlainPng& png, MutableBytes out);

 private:
  PngFrame frame_;
  bool unchanged_ = false;
};

}  // namespace stoker
