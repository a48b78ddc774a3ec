#pragma once

#include <array>
#include <span>
#include <vector>

#include "data/codecs/jpeg/packing/ac_walk.hpp"
#include "data/codecs/jpeg/packing/instructions.hpp"

namespace stoker {

/// Finds where the window's blocks begin in each AC scan of a progressive file.
///
/// It stops after the last row of blocks that the window needs, unless the scans are strict. Damage
/// further down changes none of the window's pixels, and libjpeg only warns of it.
class AcSkimmer {
 public:
  /// Takes the scans in the file's order. Returns false if one is damaged.
  bool skim(const JpegPicture& picture, std::span<const CodedScan> scans,
            Instructions instructions = Instructions::fastest);

  /// Writes the marks that one of those scans has for the window's blocks, row by row.
  void copy_needed(std::size_t scan, std::uint8_t* out) const;

 private:
  void prepare(std::span<const CodedScan> scans);

  JpegPicture picture_;
  std::vector<AcWalk> walks_;
  std::vector<CodeLookup> codes_;
  std::array<Buffer, 3> nonzero_;
  Buffer marks_;
};

}  // namespace stoker
