#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "data/codecs/jpeg/packing/code_lookup.hpp"
#include "data/codecs/jpeg/packing/coded_scan.hpp"

namespace stoker {

/// Decodes the DC scans of a progressive file, which costs no more than skimming them would. It
/// reads them to the end, since libjpeg refuses a file in which any DC value overflows.
class DcDecoder {
 public:
  void begin(const JpegPicture& picture);

  /// Takes the scans in the file's order. Returns false if one is damaged.
  bool decode(const CodedScan& scan);

  /// Writes the values of the blocks that the window needs, row by row.
  void copy_needed(int component, std::uint8_t* out) const;

 private:
  /// A component's values, including those of the blocks that only fill an MCU.
  struct Plane {
    Buffer memory;
    std::int16_t* values = nullptr;
    std::ptrdiff_t pitch = 0;
  };

  /// One of the blocks of an MCU.
  struct Member {
    std::size_t part;
    std::int16_t* first;    ///< Its value in the first MCU.
    std::ptrdiff_t across;  ///< From there to its value in the next MCU.
    std::ptrdiff_t down;
  };

  void list_members(const ScanHeader& header);

  template <bool Refines>
  bool decode_intervals(const CodedScan& scan) const;

  JpegPicture picture_;
  std::array<Plane, 3> planes_;
  std::array<CodeLookup, 3> codes_;  ///< For each part of the scan.
  std::vector<Member> members_;
};

}  // namespace stoker
