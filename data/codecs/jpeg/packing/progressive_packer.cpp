#include "data/codecs/jpeg/packing/progressive_packer.hpp"

#include <algorithm>
#include <cstring>

#include "base/tensor/shape.hpp"
#include "data/codecs/jpeg/packing/headers.hpp"
#include "data/codecs/jpeg/packing/unstuff.hpp"

namespace stoker {

std::size_t ProgressivePacker::intervals_of(const ScanHeader& header) const {
  const Extent mcus = header.mcus(frame_);
  return count_intervals(to_size(mcus.width) * to_size(mcus.height), header.restart_interval);
}

std::optional<Packing> ProgressivePacker::open(const JpegDecompressor& jpeg,
                                               const PackRequest& request) {
  constexpr int kProgressiveHuffman = 0xc2;
  const auto picture = usual_picture(jpeg.state(), request.window);
  if (jpeg.frame_marker() != kProgressiveHuffman || !picture ||
      jpeg.unread().size() > kMostScanBytes || !copy_quant_tables(jpeg.state(), quant_) ||
      !read_scan_script(jpeg, headers_)) {
    return std::nullopt;
  }
  frame_ = {*picture};
  strict_ = request.strict;
  for (const ScanHeader& header : headers_) {
    const Extent mcus = header.mcus(frame_);
    // An MCU takes a bit of a DC scan at least, and an interval a byte and a marker.
    if ((header.is_dc() && to_size(mcus.width) * to_size(mcus.height) > 8 * header.coded.size()) ||
        3 * intervals_of(header) > header.coded.size()) {
      return std::nullopt;
    }
    if (!header.is_dc()) ++frame_.scans[header.parts[0].component];
    frame_.coded_bytes += static_cast<std::uint32_t>(header.coded.size());
  }
  return Packing{DeviceDecoder::progressive_jpeg, ProgressiveLayout(frame_).end};
}

bool ProgressivePacker::unstuff(std::uint8_t* coded) {
  bounds_.assign(1, 0);
  for (const ScanHeader& header : headers_) {
    if (!unstuff_scan(header.coded, intervals_of(header), header.coded.back(), coded,
                      bounds_.back(), bounds_, instructions_)) {
      return false;
    }
  }
  std::fill(coded + bounds_.back(), coded + frame_.coded_bytes + kScanPadding, 0);

  dc_scans_.clear();
  ac_scans_.clear();
  std::span<const std::uint32_t> rest = bounds_;
  for (const ScanHeader& header : headers_) {
    const std::size_t intervals = intervals_of(header);
    (header.is_dc() ? dc_scans_ : ac_scans_)
        .push_back({&header, coded, rest.first(intervals + 1), strict_});
    rest = rest.subspan(intervals);
  }
  return true;
}

void ProgressivePacker::write_ac_scans(const ProgressiveLayout& layout, std::uint8_t* out) const {
  const auto byte = [](unsigned value) { return static_cast<std::uint8_t>(value); };
  std::size_t written[3] = {};
  for (std::size_t number = 0; number < ac_scans_.size(); ++number) {
    const ScanHeader& header = *ac_scans_[number].header;
    const int c = header.parts[0].component;
    const std::size_t place = written[c]++;
    const AcScan scan{header.parts[0].table, byte(header.first), byte(header.last),
                      byte(header.shift), byte(header.refines ? 1 : 0)};
    std::memcpy(out + layout.scans[c] + (place * sizeof scan), &scan, sizeof scan);
    ac_.copy_needed(number, out + layout.marks[c] + (place * layout.blocks[c] * sizeof(BlockMark)));
  }
}

bool ProgressivePacker::pack(MutableBytes out) {
  const ProgressiveLayout layout(frame_);
  if (!unstuff(out.data() + layout.coded)) return false;
  dc_.begin(frame_);
  for (const CodedScan& scan : dc_scans_) {
    if (!dc_.decode(scan)) return false;
  }
  if (!ac_.skim(frame_, ac_scans_, instructions_)) return false;

  std::memcpy(out.data(), &frame_, sizeof frame_);
  std::memcpy(out.data() + ProgressiveLayout::kQuant, quant_, sizeof quant_);
  write_ac_scans(layout, out.data());
  for (int c = 0; c < frame_.components; ++c) dc_.copy_needed(c, out.data() + layout.dc[c]);
  return true;
}

}  // namespace stoker
