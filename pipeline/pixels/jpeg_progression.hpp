#pragma once

// A progressive JPEG as a worker packs it for the GPU to decode:
//
//   ProgressiveFrame | QuantTables | an AcScan for each | marks | DC values | coded data | padding
//
// The worker has decoded the DC scans. It has also skimmed the AC scans, and left a *mark* where
// each block begins in each of them. Only the blocks that the window needs have marks and a DC
// value, row by row. Everything is sorted by component, and a component's scans are in the file's
// order. The coded data has had its byte stuffing and restart markers removed.

#include <cstddef>
#include <cstdint>

#include "pipeline/pixels/jpeg_picture.hpp"

namespace stoker {

/// Of all components together. Encoders write about ten.
constexpr int kMostAcScans = 64;

struct alignas(16) ProgressiveFrame : JpegPicture {
  int scans[3] = {};  ///< How many AC scans each component has.
  std::uint32_t coded_bytes = 0;
};

struct AcScan {
  HuffmanTable table;
  std::uint8_t first;    ///< The first coefficient of its band, in zigzag order.
  std::uint8_t last;     ///< And the last.
  std::uint8_t shift;    ///< How many low bits of each it leaves to later scans.
  std::uint8_t refines;  ///< 1 if earlier scans gave the higher bits.
};

/// Twice the bit in the coded data at which a block begins, plus kHasCodes unless an end-of-band
/// run that began in an earlier block covers it.
using BlockMark = std::uint32_t;
constexpr BlockMark kHasCodes = 1;

/// The byte offsets of the parts, for a frame whose numbers are in range.
struct ProgressiveLayout {
  static constexpr std::size_t kQuant = sizeof(ProgressiveFrame);

  std::size_t blocks[3] = {};  ///< How many the window needs.
  std::size_t scans[3] = {};
  std::size_t marks[3] = {};
  std::size_t dc[3] = {};
  std::size_t coded = 0;
  std::size_t end = 0;

  explicit ProgressiveLayout(const ProgressiveFrame& frame) {
    const auto count = [](int number) { return static_cast<std::size_t>(number); };
    const auto take = [&](std::size_t bytes) { return (end += bytes) - bytes; };
    end = kQuant + sizeof(QuantTables);
    for (int c = 0; c < 3; ++c) {
      const Rect needed = frame.needed_blocks(c);
      blocks[c] = count(needed.x.size()) * count(needed.y.size());
      scans[c] = take(count(frame.scans[c]) * sizeof(AcScan));
    }
    for (int c = 0; c < 3; ++c)
      marks[c] = take(count(frame.scans[c]) * blocks[c] * sizeof(BlockMark));
    for (int c = 0; c < 3; ++c) dc[c] = take((blocks[c] + (blocks[c] % 2)) * sizeof(std::int16_t));
    coded = take(frame.coded_bytes + std::size_t{kScanPadding});
  }
};
static_assert(sizeof(AcScan) % 4 == 0, "marks and coded data are read as words");

/// Whether all of a frame's numbers are in range, for a packed image of this size.
inline bool well_formed(const ProgressiveFrame& frame, std::size_t bytes) {
  int room = kMostAcScans;
  for (const int scans : frame.scans) {
    if (scans < 0 || scans > room) return false;
    room -= scans;
  }
  return frame.is_sound() && frame.coded_bytes <= kMostScanBytes &&
         ProgressiveLayout(frame).end <= bytes;
}

}  // namespace stoker
