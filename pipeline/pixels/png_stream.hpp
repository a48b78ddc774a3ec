#pragma once

// A PNG as a worker packs it for the GPU to decode:
//
//   PngFrame | PngColours | the stream | padding
//
// The stream is the deflate data of all the IDAT chunks, without zlib's header and checksum. It
// inflates to the *filtered* picture, in which each row begins with the number of its filter.

#include <cstddef>
#include <cstdint>

#include "base/tensor/image.hpp"

namespace stoker {

// Some stages give a whole image to one thread block, so these limits bound their time.
constexpr int kMostPngSide = 8192;
constexpr std::size_t kMostPngStreamBytes = std::size_t{12} << 20U;
constexpr std::size_t kMostPngFilteredBytes = std::size_t{32} << 20U;

/// Longer than the header of any deflate block, so that reading one needs no bounds check.
constexpr std::size_t kPngStreamPadding = 320;

/// The shape of a picture that is not interlaced.
struct PngRows {
  Extent size;
  int samples = 0;  ///< In a pixel: 1 for gray or an index, 2 with alpha, 3 for RGB, 4 with alpha.
  int bits = 0;     ///< In a sample.

  /// How far back a filter looks for the byte to the left.
  [[nodiscard]] STOKER_HOST_DEVICE int step() const { return ((samples * bits) + 7) / 8; }

  /// The bytes that hold a row's first `pixels` pixels.
  [[nodiscard]] STOKER_HOST_DEVICE std::size_t bytes_of(int pixels) const {
    return ((static_cast<std::size_t>(pixels) * static_cast<std::size_t>(samples * bits)) + 7) / 8;
  }

  /// The bytes of the first `rows` rows of the filtered picture.
  [[nodiscard]] STOKER_HOST_DEVICE std::size_t filtered_bytes(int rows) const {
    return static_cast<std::size_t>(rows) * (1 + bytes_of(size.width));
  }
};

struct alignas(16) PngFrame {
  PngRows rows;
  Rect window;  ///< The pixels to decode.
  std::uint32_t stream_bytes = 0;
  std::uint32_t adler = 0;  ///< The checksum of the filtered picture.
  std::uint32_t unused[6] = {};
};

/// For a picture of 1 or 2 samples, the colour of each value of the first, or of its high byte.
/// Red is in the lowest byte.
struct alignas(16) PngColours {
  std::uint32_t of[256];
};

constexpr std::size_t kPngStreamOffset = sizeof(PngFrame) + sizeof(PngColours);

constexpr std::size_t packed_png_bytes(std::size_t stream_bytes) {
  return kPngStreamOffset + ((stream_bytes + 15) / 16 * 16) + kPngStreamPadding;
}

/// Whether all of a frame's numbers are in range, for a packed PNG of this size.
inline bool well_formed(const PngFrame& frame, std::size_t bytes) {
  const auto holds = [](int length, Interval window) {
    return length <= kMostPngSide && !window.empty() && Interval{0, length}.covers(window);
  };
  const auto [size, samples, bits] = frame.rows;
  const bool has_whole_bytes = samples >= 1 && samples <= 4 && (bits == 8 || bits == 16);
  return holds(size.width, frame.window.x) && holds(size.height, frame.window.y) &&
         (has_whole_bytes || (samples == 1 && (bits == 1 || bits == 2 || bits == 4))) &&
         frame.rows.filtered_bytes(size.height) <= kMostPngFilteredBytes &&
         frame.stream_bytes >= 1 && frame.stream_bytes <= kMostPngStreamBytes &&
         packed_png_bytes(frame.stream_bytes) <= bytes;
}

}  // namespace stoker
