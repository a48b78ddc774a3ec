#pragma once

// What the GPU needs of the headers that libjpeg has read.

#include <optional>

#include "data/codecs/jpeg/jpeg_decompressor.hpp"
#include "pipeline/pixels/jpeg_picture.hpp"

namespace stoker {

/// None unless the file has 8 bits, and is gray or YCbCr in a sampling that the GPU decodes.
std::optional<JpegPicture> usual_picture(const jpeg_decompress_struct& state, Rect window);

/// Returns false if one is missing.
bool copy_quant_tables(const jpeg_decompress_struct& state, QuantTables& tables);

/// None if the file has not defined it.
std::optional<HuffmanTable> huffman_table(const jpeg_decompress_struct& state, bool is_dc,
                                          int number);

/// Whether libjpeg would decode with this table.
bool is_valid(const HuffmanTable& table, bool is_dc);

/// How many restart intervals a scan of this many MCUs has, with an interval of 0 for none.
constexpr std::size_t count_intervals(std::size_t mcus, std::size_t restart_interval) {
  return restart_interval == 0 ? 1 : ((mcus - 1) / restart_interval) + 1;
}

}  // namespace stoker
