#pragma once

// A sequential JPEG as a worker packs it for the GPU to decode:
//
//   JpegFrame | JpegTables | the scan | padding | offsets | a GivenStart for each stretch
//
// The scan (the file's Huffman-coded data) has had its byte stuffing and restart markers removed.
// It is cut into *stretches*, one for each GPU thread, and each restart interval begins a new one.
// The offsets say where each stretch begins, and where the last one ends.

#include <cstddef>
#include <cstdint>

#include "pipeline/pixels/jpeg_picture.hpp"

namespace stoker {

/// The longest stretch. It is an odd number of words, so that the threads of a warp start in
/// different banks of shared memory.
constexpr std::uint32_t kStretchBytes = 132;

/// A stretch is at least this long unless it is a whole interval, so that no symbol skips one.
constexpr std::uint32_t kLeastStretchBytes = 4;

/// Set in the offset of a stretch that begins an interval.
constexpr std::uint32_t kBeginsInterval = 1U << 31U;

struct alignas(16) JpegFrame : JpegPicture {
  int shares_tables = 0;     ///< Whether luma and chroma have the same Huffman tables.
  int restart_interval = 0;  ///< In MCUs; 0 for none.
  std::uint32_t scan_bytes = 0;
  std::uint32_t stretches = 0;
  int gives_starts = 0;  ///< Whether the GivenStarts have been written.
  int strict = 0;        ///< Whether damage outside the window, or a byte left over, counts too.
};

/// The state in which a Huffman decoder enters a stretch, if a worker has found it.
struct GivenStart {
  std::uint16_t packed = 0;

  /// The bits of the stretch that the previous code has used, the number of the next coefficient in
  /// its block, and the number of that block in its MCU, or 0 if all blocks have the same tables.
  static GivenStart of(unsigned bit, unsigned coefficient, unsigned block) {
    return {static_cast<std::uint16_t>(bit | coefficient << 5U | block << 11U | 1U << 15U)};
  }
  [[nodiscard]] STOKER_HOST_DEVICE bool exists() const { return packed != 0; }
  [[nodiscard]] STOKER_HOST_DEVICE std::uint8_t bit() const { return packed % 32U; }
  [[nodiscard]] STOKER_HOST_DEVICE std::uint8_t coefficient() const { return (packed >> 5U) % 64U; }
  [[nodiscard]] STOKER_HOST_DEVICE std::uint8_t block() const { return (packed >> 11U) % 8U; }
};

struct alignas(16) JpegTables {
  HuffmanTable huffman[2][2];  ///< Luma, then chroma; DC, then AC.
  QuantTables quant;
};

constexpr std::size_t kScanOffset = sizeof(JpegFrame) + sizeof(JpegTables);

constexpr std::size_t stretches_offset(std::size_t scan_bytes) {
  return kScanOffset + ((scan_bytes + 15) / 16 * 16) + kScanPadding;
}

constexpr std::size_t packed_scan_bytes(std::size_t scan_bytes, std::size_t stretches) {
  return stretches_offset(scan_bytes) + ((stretches + 1) * sizeof(std::uint32_t)) +
         (stretches * sizeof(GivenStart));
}

/// Whether all of a frame's numbers are in range, for a packed scan of this size.
inline bool well_formed(const JpegFrame& frame, std::size_t bytes) {
  return frame.is_sound() && frame.restart_interval >= 0 && frame.scan_bytes <= kMostScanBytes &&
         frame.stretches >= 1 && frame.stretches <= frame.scan_bytes &&
         packed_scan_bytes(frame.scan_bytes, frame.stretches) <= bytes;
}

}  // namespace stoker
