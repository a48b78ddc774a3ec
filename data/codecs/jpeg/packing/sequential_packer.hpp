#pragma once

#include <optional>
#include <vector>

#include "data/codecs/image/image_decoder.hpp"
#include "data/codecs/jpeg/packing/start_finder.hpp"
#include "data/codecs/jpeg/packing/write_through.hpp"
#include "pipeline/pixels/jpeg_scan.hpp"

namespace stoker {

class JpegDecompressor;

/// Packs a sequential JPEG for the GPU to decode, in the layout of pipeline/pixels/jpeg_scan.hpp.
/// It takes only files that libjpeg would start to decode without a complaint. A worker decodes the
/// others, so whether a file counts as bad never depends on who decodes it.
class SequentialPacker {
 public:
  /// Takes a file whose headers libjpeg has read. None if the GPU cannot decode this kind of JPEG.
  std::optional<Packing> open(const JpegDecompressor& jpeg, const PackRequest& request);

  /// Returns false if the scan's markers are not the expected ones.
  bool pack(MutableBytes out);

 private:
  JpegFrame frame_;
  JpegTables tables_{};
  Bytes scan_;  ///< And all that follows it in the file.
  std::size_t intervals_ = 0;
  std::vector<std::uint32_t> interval_ends_;
  StartFinder start_finder_;
  WriteThrough draft_;
};

}  // namespace stoker
