#include "data/codecs/jpeg/jpeg_packer.hpp"

#include <algorithm>
#include <cstring>
#include <span>

#include "data/codecs/jpeg/jpeg_decompressor.hpp"
#include "data/codecs/jpeg/jpeg_stuffing.hpp"

namespace stoker {
namespace {

constexpr std::uint8_t kMarkerPrefix = 0xff;

/// Copies a table, unless libjpeg would refuse it.
bool copy_table(const JHUFF_TBL* from, bool is_dc, HuffmanTable& to) {
  if (from == nullptr) return false;
  unsigned codes = 0;
  std::size_t symbols = 0;
  for (unsigned length = 1; length <= 16; ++length) {
    codes = (2 * codes) + from->bits[length];
    symbols += from->bits[length];
    if (codes >= 1U << length) return false;  // No code may be all ones.
  }
  if (symbols > std::size(to.symbols)) return false;
  const std::span used(from->huffval, symbols);
  if (is_dc && std::ranges::any_of(used, [](unsigned size) { return size > 15; })) return false;
  to = {};
  std::copy_n(from->bits + 1, std::size(to.counts), to.counts);
  std::ranges::copy(used, to.symbols);
  return true;
}

bool copy_tables(const jpeg_decompress_struct& state, JpegTables& tables) {
  const auto same = [](const auto& one, const auto& other) {
    return std::memcmp(&one, &other, sizeof one) == 0;
  };
  for (int c = 0; c < 3; ++c) {
    const jpeg_component_info& component = state.comp_info[std::min(c, state.num_components - 1)];
    if (component.quant_tbl_no >= NUM_QUANT_TBLS || component.dc_tbl_no >= NUM_HUFF_TBLS ||
        component.ac_tbl_no >= NUM_HUFF_TBLS) {
      return false;
    }
    const JQUANT_TBL* const quant = state.quant_tbl_ptrs[component.quant_tbl_no];
    if (quant == nullptr) return false;
    std::ranges::copy(quant->quantval, tables.quant[c]);

    HuffmanTable dc;
    HuffmanTable ac;
    if (!copy_table(state.dc_huff_tbl_ptrs[component.dc_tbl_no], /*is_dc=*/true, dc) ||
        !copy_table(state.ac_huff_tbl_ptrs[component.ac_tbl_no], /*is_dc=*/false, ac)) {
      return false;
    }
    if (c == 2) return same(dc, tables.huffman[1][0]) && same(ac, tables.huffman[1][1]);
    tables.huffman[c][0] = dc;
    tables.huffman[c][1] = ac;
  }
  return false;
}

/// Whether this is one Huffman-coded sequential scan of gray, or of YCbCr in a usual sampling.
bool is_usual(const JpegDecompressor& jpeg) {
  constexpr int kBaseline = 0xc0;
  constexpr int kExtended = 0xc1;
  const jpeg_decompress_struct& state = jpeg.state();
  if ((jpeg.frame_marker() != kBaseline && jpeg.frame_marker() != kExtended) ||
      state.data_precision != 8 || state.Ss != 0 || state.Se != DCTSIZE2 - 1 || state.Ah != 0 ||
      state.Al != 0 || state.comps_in_scan != state.num_components) {
    return false;
  }
  if (state.jpeg_color_space == JCS_GRAYSCALE) return true;
  if (state.jpeg_color_space != JCS_YCbCr) return false;
  for (int c = 0; c < 3; ++c) {
    const jpeg_component_info& component = state.comp_info[c];
    const int most = c == 0 ? 2 : 1;
    if (state.cur_comp_info[c] != &component || component.h_samp_factor > most ||
        component.v_samp_factor > most) {
      return false;
    }
  }
  return true;
}

std::size_t parts(int length, int each) {
  return static_cast<std::size_t>((length + each - 1) / each);
}

}  // namespace

std::optional<Packing> JpegPacker::open(const JpegDecompressor& jpeg) {
  const jpeg_decompress_struct& state = jpeg.state();
  scan_ = jpeg.unread();
  if (scan_.size() > kMostScanBytes || !is_usual(jpeg) || !copy_tables(state, tables_)) {
    return std::nullopt;
  }
  frame_.size = {static_cast<int>(state.image_width), static_cast<int>(state.image_height)};
  frame_.components = state.num_components;
  // A scan of one component has one block to an MCU, whatever its sampling factors.
  frame_.luma = state.num_components == 1
                    ? Extent{1, 1}
                    : Extent{state.max_h_samp_factor, state.max_v_samp_factor};
  frame_.shares_tables = static_cast<int>(
      std::memcmp(tables_.huffman[0], tables_.huffman[1], sizeof tables_.huffman[0]) == 0);
  frame_.restart_interval = static_cast<int>(state.restart_interval);

  const std::size_t mcus = parts(frame_.size.width, DCTSIZE * frame_.luma.width) *
                           parts(frame_.size.height, DCTSIZE * frame_.luma.height);
  intervals_ = state.restart_interval == 0 ? 1 : ((mcus - 1) / state.restart_interval) + 1;
  // An MCU takes two bits at least, and an interval a byte and a marker.
  if (mcus > 4 * scan_.size() || 3 * intervals_ > scan_.size()) return std::nullopt;
  return Packing{DeviceDecoder::jpeg,
                 packed_scan_bytes(scan_.size(), (scan_.size() / kStretchBytes) + intervals_)};
}

void JpegPacker::cut_interval(std::uint32_t begin, std::uint32_t end) {
  stretches_.push_back(begin | kBeginsInterval);
  for (std::uint32_t at = begin + kStretchBytes; at < end; at += kStretchBytes) {
    stretches_.push_back(std::min(at, end - kLeastStretchBytes));
  }
}

bool JpegPacker::pack(Rect window, MutableBytes out) {
  std::uint8_t* const scan = out.data() + kScanOffset;
  std::uint8_t* to = scan;
  Bytes rest = scan_;
  stretches_.clear();
  for (std::size_t interval = 0; interval < intervals_; ++interval) {
    const auto begin = static_cast<std::uint32_t>(to - scan);
    const std::size_t expected = interval + 1 == intervals_ ? JPEG_EOI : JPEG_RST0 + (interval % 8);
    if (copy_unstuffed(rest, to) != expected || to == scan + begin) return false;
    cut_interval(begin, static_cast<std::uint32_t>(to - scan));
  }
  frame_.window = window;
  frame_.scan_bytes = static_cast<std::uint32_t>(to - scan);
  frame_.stretches = static_cast<std::uint32_t>(stretches_.size());
  stretches_.push_back(frame_.scan_bytes | kBeginsInterval);

  std::uint8_t* const offsets = out.data() + stretches_offset(frame_.scan_bytes);
  std::fill(to, offsets, 0);
  std::memcpy(offsets, stretches_.data(), std::span(stretches_).size_bytes());
  std::memcpy(out.data(), &frame_, sizeof frame_);
  std::memcpy(out.data() + sizeof frame_, &tables_, sizeof tables_);
  return true;
}

}  // namespace stoker
