#include "data/codecs/jpeg/packing/sequential_packer.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

#include "base/tensor/shape.hpp"
#include "data/codecs/jpeg/packing/headers.hpp"
#include "data/codecs/jpeg/packing/unstuff.hpp"

namespace stoker {
namespace {

/// Returns false if libjpeg would refuse a table, or if Cb and Cr have different ones.
bool copy_huffman_tables(const jpeg_decompress_struct& state, JpegTables& tables) {
  const auto same_numbers = [](const jpeg_component_info& one, const jpeg_component_info& other) {
    return one.dc_tbl_no == other.dc_tbl_no && one.ac_tbl_no == other.ac_tbl_no;
  };
  for (int c = 0; c < 3; ++c) {
    const jpeg_component_info& component = state.comp_info[std::min(c, state.num_components - 1)];
    if (c == 2 && (state.num_components == 1 || same_numbers(component, state.comp_info[1]))) break;
    for (const bool is_dc : {true, false}) {
      const auto table =
          huffman_table(state, is_dc, is_dc ? component.dc_tbl_no : component.ac_tbl_no);
      if (!table || !is_valid(*table, is_dc)) return false;
      HuffmanTable& copy = tables.huffman[std::min(c, 1)][is_dc ? 0 : 1];
      if (c == 2 && std::memcmp(&copy, &*table, sizeof copy) != 0) return false;
      copy = *table;
    }
  }
  return true;
}

/// Whether this is one Huffman-coded sequential scan, of all the components in their order.
bool has_one_scan(const JpegDecompressor& jpeg) {
  constexpr int kBaseline = 0xc0;
  constexpr int kExtended = 0xc1;
  const jpeg_decompress_struct& state = jpeg.state();
  if ((jpeg.frame_marker() != kBaseline && jpeg.frame_marker() != kExtended) || state.Ss != 0 ||
      state.Se != DCTSIZE2 - 1 || state.Ah != 0 || state.Al != 0 ||
      state.comps_in_scan != state.num_components) {
    return false;
  }
  for (int c = 0; c < state.num_components; ++c) {
    if (state.cur_comp_info[c] != &state.comp_info[c]) return false;
  }
  return true;
}

/// Writes the offsets of a restart interval's stretches, and returns how many it has.
std::uint32_t cut_interval(std::uint32_t begin, std::uint32_t end, std::uint32_t* offsets) {
  const std::uint32_t count = (end - begin + kStretchBytes - 1) / kStretchBytes;
  for (std::uint32_t i = 0; i < count; ++i) offsets[i] = begin + (i * kStretchBytes);
  if (count > 1) offsets[count - 1] = std::min(offsets[count - 1], end - kLeastStretchBytes);
  offsets[0] |= kBeginsInterval;
  return count;
}

}  // namespace

std::optional<Packing> SequentialPacker::open(const JpegDecompressor& jpeg,
                                              const PackRequest& request) {
  const jpeg_decompress_struct& state = jpeg.state();
  const auto picture = usual_picture(state, request.window);
  scan_ = jpeg.unread();
  if (!picture || scan_.size() > kMostScanBytes || !has_one_scan(jpeg) ||
      !copy_quant_tables(state, tables_.quant) || !copy_huffman_tables(state, tables_)) {
    return std::nullopt;
  }
  frame_ = {*picture};
  frame_.shares_tables = static_cast<int>(
      std::memcmp(tables_.huffman[0], tables_.huffman[1], sizeof tables_.huffman[0]) == 0);
  frame_.restart_interval = static_cast<int>(state.restart_interval);
  frame_.strict = static_cast<int>(request.strict);

  const std::size_t mcus = to_size(frame_.mcus().width) * to_size(frame_.mcus().height);
  intervals_ = count_intervals(mcus, state.restart_interval);
  // An MCU takes two bits at least, and an interval a byte and a marker.
  if (mcus > 4 * scan_.size() || 3 * intervals_ > scan_.size()) return std::nullopt;
  return Packing{DeviceDecoder::jpeg,
                 packed_scan_bytes(scan_.size(), (scan_.size() / kStretchBytes) + intervals_)};
}

bool SequentialPacker::pack(MutableBytes out) {
  std::uint8_t* const packed = draft_.begin(out, sizeof frame_);
  std::memcpy(packed + sizeof frame_, &tables_, sizeof tables_);
  std::uint8_t* const scan = packed + kScanOffset;
  interval_ends_.clear();
  if (!unstuff_scan(scan_, intervals_, JPEG_EOI, scan, 0, interval_ends_, Instructions::fastest,
                    &draft_)) {
    WriteThrough::abandon();
    return false;
  }
  frame_.scan_bytes = interval_ends_.back();
  std::uint8_t* const after_padding = packed + stretches_offset(frame_.scan_bytes);
  std::fill(scan + frame_.scan_bytes, after_padding, 0);

  auto* const offsets = reinterpret_cast<std::uint32_t*>(after_padding);
  std::uint32_t count = 0;
  std::uint32_t begin = 0;
  for (const std::uint32_t end : interval_ends_) {
    count += cut_interval(std::exchange(begin, end), end, offsets + count);
  }
  offsets[count] = frame_.scan_bytes | kBeginsInterval;
  frame_.stretches = count;
  auto* const starts = reinterpret_cast<GivenStart*>(offsets + count + 1);
  frame_.gives_starts = static_cast<int>(
      start_finder_.find(frame_, tables_, scan, {offsets, count + 1}, {starts, count}));
  std::memcpy(packed, &frame_, sizeof frame_);
  const std::size_t unwritten =
      frame_.gives_starts != 0 ? 0 : frame_.stretches * sizeof(GivenStart);
  draft_.finish(packed_scan_bytes(frame_.scan_bytes, frame_.stretches) - unwritten);
  return true;
}

}  // namespace stoker
