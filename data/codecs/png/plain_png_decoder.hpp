#pragma once

#include <memory>

#include "data/codecs/png/plain_png.hpp"

struct libdeflate_decompressor;

namespace stoker {

/// The fast way to decode a PNG on the CPU: libdeflate inflates the whole picture in one call, and
/// it is unfiltered in place as far as the window reaches.
class PlainPngDecoder {
 public:
  PlainPngDecoder();

  /// Returns false if libpng should decode the file: if anything is wrong with it, if it is too
  /// large to hold, or if the window is so near the top that stopping there is faster.
  bool decode(const PlainPng& png, RowWriter out);

 private:
  /// Returns the filtered picture, behind a row of zeros, or nothing if the stream is not exactly
  /// that.
  MutableBytes inflate(const PlainPng& png);

  /// The pixels `x` of an unfiltered row, as RowWriter takes them.
  const std::uint8_t* samples_in(const PlainPng& png, const std::uint8_t* row, Interval x,
                                 bool unchanged);

  std::unique_ptr<libdeflate_decompressor, void (*)(libdeflate_decompressor*)> decompressor_;
  Buffer stream_;
  Buffer picture_;
  Buffer samples_;
};

}  // namespace stoker
