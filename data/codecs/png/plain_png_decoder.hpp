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

  /// If set, zlib inflates, as it does for libpng and Pillow. libdeflate is faster, but reads some
  /// codes that deflate forbids.
  void set_strict(bool strict) { strict_ = strict; }

  /// Returns false if libpng should decode the file: if anything is wrong with it, if it is too
  /// large to hold, or if the window is so near the top that stopping there is faster.
  bool decode(const PlainPng& png, RowWriter out);

 private:
  /// Returns the filtered picture, behind a row of zeros, or nothing if the stream is not exactly
  /// that.
  MutableBytes inflate(const PlainPng& png);

  /// Returns whether all of `stream` gives exactly as many bytes as `picture` holds.
  bool inflate(Bytes stream, MutableBytes picture);

  /// The pixels `x` of an unfiltered row, as RowWriter takes them.
  const std::uint8_t* samples_in(const PlainPng& png, const std::uint8_t* row, Interval x,
                                 bool unchanged);

  std::unique_ptr<libdeflate_decompressor, void (*)(libdeflate_decompressor*)> decompressor_;
  bool strict_ = false;
  Buffer stream_;
  Buffer picture_;
  Buffer samples_;
};

}  // namespace stoker
