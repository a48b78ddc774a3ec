#pragma once

// A JPEG as a worker packs it for the GPU to decode:
//
//   JpegFrame | JpegTables | the scan | padding | where its stretches begin, and the last one ends
//
// The scan (the file's Huffman-coded data) has had its byte stuffing and restart markers removed.
// It is cut into *stretches*, one for each GPU thread, and each restart interval begins a new one.

#include <cstddef>
#include <cstdint>

#include "base/tensor/image.hpp"

namespace stoker {

/// The longest stretch. It is an odd number of words, so that the threads of a warp start in
/// different banks of shared memory.
constexpr std::uint32_t kStretchBytes = 132;

/// A stretch is at least this long unless it is a whole interval, so that no symbol skips one.
constexpr std::uint32_t kLeastStretchBytes = 4;

/// Set in the offset of a stretch that begins an interval.
constexpr std::uint32_t kBeginsInterval = 1U << 31U;

/// Longer than any coded block, so that a block that starts in the scan needs no bounds check.
constexpr std::uint32_t kScanPadding = 288;

/// With this limit, the position of any bit fits in an int.
constexpr std::uint32_t kMostScanBytes = 1U << 27U;

struct alignas(16) JpegFrame {
  Extent size;
  Rect window;         ///< The pixels to decode.
  int components = 0;  ///< 1 for gray, 3 for YCbCr.
  Extent luma;         ///< The luma blocks across and down an MCU, 1 or 2. Cb and Cr have one each.
  int shares_tables = 0;     ///< Whether luma and chroma have the same Huffman tables.
  int restart_interval = 0;  ///< In MCUs; 0 for none.
  std::uint32_t scan_bytes = 0;
  std::uint32_t stretches = 0;
};

/// As in a DHT segment.
struct HuffmanTable {
  std::uint8_t counts[16];  ///< Of the codes of 1, 2, ... bits.
  std::uint8_t symbols[256];
};

struct alignas(16) JpegTables {
  HuffmanTable huffman[2][2];  ///< Luma, then chroma; DC, then AC.
  std::uint16_t quant[3][64];  ///< Row by row.
};

constexpr std::size_t kScanOffset = sizeof(JpegFrame) + sizeof(JpegTables);

constexpr std::size_t stretches_offset(std::size_t scan_bytes) {
  return kScanOffset + ((scan_bytes + 15) / 16 * 16) + kScanPadding;
}

constexpr std::size_t packed_scan_bytes(std::size_t scan_bytes, std::size_t stretches) {
  return stretches_offset(scan_bytes) + ((stretches + 1) * sizeof(std::uint32_t));
}

/// Whether all of a frame's numbers are in range, for a packed scan of this size.
inline bool well_formed(const JpegFrame& frame, std::size_t bytes) {
  const auto is_within = [](int value, int most) { return value >= 1 && value <= most; };
  const auto holds = [&](int length, Interval window) {
    return is_within(length, 65535) && !window.empty() && Interval{0, length}.covers(window);
  };
  const int most_luma = frame.components == 1 ? 1 : 2;
  return holds(frame.size.width, frame.window.x) && holds(frame.size.height, frame.window.y) &&
         (frame.components == 1 || frame.components == 3) &&
         is_within(frame.luma.width, most_luma) && is_within(frame.luma.height, most_luma) &&
         frame.restart_interval >= 0 && frame.scan_bytes <= kMostScanBytes &&
         frame.stretches >= 1 && frame.stretches <= frame.scan_bytes &&
         packed_scan_bytes(frame.scan_bytes, frame.stretches) <= bytes;
}

}  // namespace stoker
