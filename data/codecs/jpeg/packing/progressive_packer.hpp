#pragma once

#include <optional>
#include <vector>

#include "data/codecs/image/image_decoder.hpp"
#include "data/codecs/jpeg/packing/ac_skimmer.hpp"
#include "data/codecs/jpeg/packing/dc_decoder.hpp"
#include "pipeline/pixels/jpeg_progression.hpp"

namespace stoker {

/// Packs a progressive JPEG for the GPU to decode, in the layout of
/// pipeline/pixels/jpeg_progression.hpp. It takes no file that libjpeg would refuse, and none with
/// damage that could reach the window.
class ProgressivePacker {
 public:
  explicit ProgressivePacker(Instructions instructions = Instructions::fastest)
      : instructions_(instructions) {}

  /// Takes a file whose headers libjpeg has read. None if the GPU cannot decode this kind of JPEG.
  std::optional<Packing> open(const JpegDecompressor& jpeg, const PackRequest& request);

  /// Returns false if the coded data is damaged.
  bool pack(MutableBytes out);

 private:
  [[nodiscard]] std::size_t intervals_of(const ScanHeader& header) const;
  bool unstuff(std::uint8_t* coded);
  void write_ac_scans(const ProgressiveLayout& layout, std::uint8_t* out) const;

  Instructions instructions_;
  ProgressiveFrame frame_;
  QuantTables quant_{};
  bool strict_ = false;
  std::vector<ScanHeader> headers_;
  std::vector<std::uint32_t> bounds_;  ///< Of all the scans' intervals, in the coded data.
  std::vector<CodedScan> dc_scans_;
  std::vector<CodedScan> ac_scans_;
  DcDecoder dc_;
  AcSkimmer ac_;
};

}  // namespace stoker
