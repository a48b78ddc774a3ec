#pragma once

// The headers of all the scans of a progressive JPEG. libjpeg reads only the first before it
// decodes.

#include <array>
#include <vector>

#include "data/codecs/jpeg/jpeg_decompressor.hpp"
#include "pipeline/pixels/jpeg_picture.hpp"

namespace stoker {

struct ScanHeader {
  struct Part {
    int component = 0;
    HuffmanTable table{};  ///< A scan that refines DC values has none.
  };

  std::array<Part, 3> parts;
  std::size_t count = 0;  ///< Of the parts. Only a DC scan has more than one.

  unsigned first = 0;  ///< The band of coefficients, in zigzag order.
  unsigned last = 0;
  unsigned shift = 0;    ///< How many low bits it leaves to later scans.
  bool refines = false;  ///< Whether earlier scans gave the higher bits.

  std::size_t restart_interval = 0;  ///< In MCUs; 0 for none.
  Bytes coded;                       ///< Up to and including the marker after it.

  [[nodiscard]] bool is_dc() const { return first == 0; }

  /// A scan of one component has one block to an MCU.
  [[nodiscard]] Extent mcus(const JpegPicture& picture) const {
    return count == 1 ? picture.blocks(parts[0].component) : picture.mcus();
  }
};

/// Lists the scans of a progressive Huffman file of one or three components, which `jpeg` has just
/// opened. Returns false if libjpeg might complain of anything outside their coded data, if it
/// would smooth the picture because some bits never come, or if there are far too many scans.
bool read_scan_script(const JpegDecompressor& jpeg, std::vector<ScanHeader>& scans);

}  // namespace stoker
