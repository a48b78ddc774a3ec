#pragma once

// One image as the stages of the PNG decoder see it. In order, they are
//
//   FindBlocks  a place in each segment of the stream where a deflate block seems to begin
//   Survey      how many bytes follow each such place, up to the next
//   Link        which of those places are real, and where their bytes go
//   Expand      a cell for each byte: its value, or how far back its value is
//   Resolve     the bytes of the filtered picture
//   Unfilter    the window's pixels
//
// The host has checked the frame, and sized all the memory by it. The stream is not trusted. An
// image is rejected unless libpng would give the same pixels and have no complaint.

#include "gpu_collate/decode/team.hpp"
#include "pipeline/pixels/png_stream.hpp"

namespace stoker::gpu::png {

/// A stretch is the part of the stream that one thread decodes at a time. It is an odd number of
/// words, so that the threads of a warp start in different banks of shared memory.
constexpr std::uint32_t kStretchWords = 13;
constexpr std::uint32_t kStretchBits = 32 * kStretchWords;

/// A segment has a stretch for each thread of a team.
constexpr int kSegmentStretches = 256;
constexpr std::uint32_t kSegmentWords = kSegmentStretches * kStretchWords;
constexpr std::uint32_t kSegmentBits = 32 * kSegmentWords;

constexpr std::uint32_t kNone = 0xffffffff;

/// The blocks from one that begins in a segment, up to one with which a later segment begins.
struct alignas(16) Run {
  /// For `next`, if the run ends the stream.
  static constexpr std::uint32_t kLast = kNone - 1;

  std::uint32_t start;   ///< Its first bit; kNone if no block was found in the segment.
  std::uint32_t next;    ///< The segment of the next run; kNone if this one is broken.
  std::uint32_t bytes;   ///< How many it inflates to.
  std::uint32_t offset;  ///< Of those in the filtered picture; kNone if the run is not real.
};

/// A byte's value, or kMostValue plus the distance back to a cell with the same value.
using Cell = std::uint16_t;
constexpr std::uint32_t kMostValue = 255;

/// Room after the needed cells, for the rest of a match and for reading whole vectors.
constexpr std::size_t kSpareCells = 272;

/// Pixels are unfiltered and stored in fours.
constexpr int kQuad = 4;

/// All pointers but the last are to device memory.
struct Item {
  PngFrame frame;
  std::uint32_t filtered_bytes = 0;
  std::uint32_t needed_bytes = 0;  ///< Of those, down to the window's last row.

  const PngColours* colours = nullptr;
  const std::uint32_t* stream = nullptr;

  Run* runs = nullptr;  ///< One for each segment.

  /// For each stretch, the bit of it at which Survey found a symbol to begin. Only a guess.
  std::uint8_t* hints = nullptr;

  /// Resolve writes the bytes over the front of this array, and the pixels follow those.
  Cell* cells = nullptr;

  /// The window, widened to multiples of kQuad across.
  ImageView pixels;

  /// Set by any stage that finds something wrong. A worker must then decode the image.
  std::uint32_t* rejected = nullptr;

  /// In pinned host memory. The last stage copies `rejected` here.
  std::uint32_t* decode_status = nullptr;

  [[nodiscard]] STOKER_HOST_DEVICE std::uint32_t stream_bits() const {
    return 8 * frame.stream_bytes;
  }
  [[nodiscard]] STOKER_HOST_DEVICE int segments() const {
    return static_cast<int>(parts(stream_bits(), kSegmentBits));
  }
};

}  // namespace stoker::gpu::png
