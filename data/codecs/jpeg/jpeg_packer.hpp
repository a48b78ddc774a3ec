#pragma once

#include <optional>
#include <vector>

#include "base/tensor/buffer.hpp"
#include "pipeline/pixels/jpeg_scan.hpp"

namespace stoker {

class JpegDecompressor;

/// Leaves a JPEG for the GPU to decode, in the layout of pipeline/pixels/jpeg_scan.hpp. It takes
/// only files about which libjpeg would have nothing to say before it decodes a block: any other is
/// the worker's, so a file's verdict never depends on who decodes it.
class JpegPacker {
 public:
  /// Takes a file whose headers libjpeg has read. Returns the most bytes that `pack` needs, or
  /// nothing if the GPU cannot decode this kind of JPEG.
  std::optional<std::size_t> open(const JpegDecompressor& jpeg);

  /// Returns false if the scan's markers are not the expected ones.
  bool pack(Rect window, MutableBytes out);

 private:
  void cut_interval(std::uint32_t begin, std::uint32_t end);

  JpegFrame frame_;
  JpegTables tables_{};
  Bytes scan_;  ///< And all that follows it in the file.
  std::size_t intervals_ = 0;
  std::vector<std::uint32_t> stretches_;
};

}  // namespace stoker
