#include "data/codecs/jpeg/packing/headers.hpp"

#include <algorithm>
#include <numeric>
#include <span>

namespace stoker {

std::optional<JpegPicture> usual_picture(const jpeg_decompress_struct& state, Rect window) {
  if (state.data_precision != 8) return std::nullopt;
  JpegPicture picture;
  picture.size = {static_cast<int>(state.image_width), static_cast<int>(state.image_height)};
  picture.window = window;
  picture.components = state.num_components;
  // A scan of one component has one block to an MCU, whatever its sampling factors.
  picture.luma = {1, 1};
  if (state.jpeg_color_space == JCS_GRAYSCALE) return picture;
  if (state.jpeg_color_space != JCS_YCbCr) return std::nullopt;
  for (int c = 0; c < 3; ++c) {
    const jpeg_component_info& component = state.comp_info[c];
    const int most = c == 0 ? 2 : 1;
    if (component.h_samp_factor > most || component.v_samp_factor > most) return std::nullopt;
  }
  picture.luma = {state.max_h_samp_factor, state.max_v_samp_factor};
  return picture;
}

bool copy_quant_tables(const jpeg_decompress_struct& state, QuantTables& tables) {
  for (int c = 0; c < 3; ++c) {
    const int number = state.comp_info[std::min(c, state.num_components - 1)].quant_tbl_no;
    if (number >= NUM_QUANT_TBLS || state.quant_tbl_ptrs[number] == nullptr) return false;
    std::ranges::copy(state.quant_tbl_ptrs[number]->quantval, tables[c]);
  }
  return true;
}

std::optional<HuffmanTable> huffman_table(const jpeg_decompress_struct& state, bool is_dc,
                                          int number) {
  if (number >= NUM_HUFF_TBLS) return std::nullopt;
  const JHUFF_TBL* const given = (is_dc ? state.dc_huff_tbl_ptrs : state.ac_huff_tbl_ptrs)[number];
  if (given == nullptr) return std::nullopt;
  HuffmanTable table{};
  std::copy_n(given->bits + 1, std::size(table.counts), table.counts);
  const auto symbols = std::accumulate(given->bits + 1, std::end(given->bits), std::size_t{0});
  std::copy_n(given->huffval, std::min(symbols, std::size(table.symbols)), table.symbols);
  return table;
}

bool is_valid(const HuffmanTable& table, bool is_dc) {
  unsigned codes = 0;
  std::size_t symbols = 0;
  for (unsigned length = 1; length <= 16; ++length) {
    codes = (2 * codes) + table.counts[length - 1];
    symbols += table.counts[length - 1];
    if (codes >= 1U << length) return false;  // No code may be all ones.
  }
  return symbols <= std::size(table.symbols) &&
         (!is_dc || std::ranges::all_of(std::span(table.symbols, symbols),
                                        [](unsigned size) { return size <= 15; }));
}

}  // namespace stoker
