// Three of PNG's filters use the pixel to the left, so a row is one long chain, and a vector holds
// just one pixel of it. The processor overlaps the chains of rows that are walked together, so
// Paeth, which is the slowest filter and the commonest in photos, is undone two rows at a time.

#include "data/codecs/png/png_filters.hpp"

#include <array>
#include <bit>
#include <cstring>

namespace stoker {
namespace {

enum class PngFilter : std::uint8_t { none, sub, up, average, paeth };

// The compiler's own vectors, which become SSE2 or NEON.
using ByteLanes [[gnu::vector_size(16)]] = std::uint8_t;
using WideLanes [[gnu::vector_size(16)]] = std::int16_t;
using HalfLanes [[gnu::vector_size(16)]] = std::uint64_t;
using PixelBytes [[gnu::vector_size(8)]] = std::uint8_t;

/// Eight bytes, one to a lane. Those past a pixel's own come to nothing.
WideLanes load_lanes(const std::uint8_t* from) {
  static_assert(std::endian::native == std::endian::little);
  std::uint64_t bytes = 0;
  std::memcpy(&bytes, from, sizeof bytes);
  return std::bit_cast<WideLanes>(
      __builtin_shufflevector(std::bit_cast<ByteLanes>(HalfLanes{bytes, 0}), ByteLanes{}, 0, 16, 1,
                              17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23));
}

template <std::size_t Step>
void store_lanes(WideLanes lanes, std::uint8_t* to) {
  const auto bytes = std::bit_cast<std::uint64_t>(__builtin_convertvector(lanes, PixelBytes));
  // A copy of 3 or 6 bytes would go through the stack.
  constexpr std::size_t kFirst = std::bit_floor(Step);
  std::memcpy(to, &bytes, kFirst);
  if constexpr (kFirst < Step) {
    const std::uint64_t rest = bytes >> (8 * kFirst);
    std::memcpy(to + kFirst, &rest, Step - kFirst);
  }
}

template <PngFilter Filter>
WideLanes predict_lanes(WideLanes left, WideLanes above, WideLanes corner) {
  if constexpr (Filter == PngFilter::sub) return left;
  if constexpr (Filter == PngFilter::average) return (left + above) >> 1;
  // Paeth's choice as two comparisons with one threshold, a method from stb_image.
  const WideLanes threshold = corner + corner + corner - above - left;
  const WideLanes low = left < above ? left : above;
  const WideLanes high = left < above ? above : left;
  return threshold > low ? (high > threshold ? corner : low) : high;
}

template <PngFilter Filter, std::size_t Step, std::size_t Rows = 1>
void undo_chains(std::uint8_t* row, std::size_t pitch, std::size_t bytes) {
  std::array<WideLanes, 1 + Rows> left{};  // The row above comes first.
  for (const std::uint8_t* const end = row + bytes; row < end; row += Step) {
    WideLanes above = load_lanes(row - pitch);
#pragma GCC unroll 4
    for (std::size_t i = 0; i < Rows; ++i) {
      const WideLanes prediction = predict_lanes<Filter>(left[i + 1], above, left[i]);
      left[i] = above;
      // Added as bytes, so that the sums wrap.
      above = std::bit_cast<WideLanes>(std::bit_cast<ByteLanes>(load_lanes(row + (i * pitch))) +
                                       std::bit_cast<ByteLanes>(prediction));
      store_lanes<Step>(above, row + (i * pitch));
    }
    left[Rows] = above;
  }
}

void undo_up(std::uint8_t* __restrict row, const std::uint8_t* __restrict above,
             std::size_t bytes) {
  for (std::size_t at = 0; at < bytes; ++at) row[at] += above[at];
}

template <std::size_t Step>
bool undo_filters(const FilteredRows& rows, int count, std::size_t bytes) {
  const std::size_t pitch = rows.pitch;
  std::uint8_t* row = rows.data + 1;
  for (; count > 0; --count, row += pitch) {
    switch (PngFilter{row[-1]}) {
      case PngFilter::none: break;
      case PngFilter::sub: undo_chains<PngFilter::sub, Step>(row, pitch, bytes); break;
      case PngFilter::up: undo_up(row, row - pitch, bytes); break;
      case PngFilter::average: undo_chains<PngFilter::average, Step>(row, pitch, bytes); break;
      case PngFilter::paeth:
        if (count > 1 && PngFilter{row[pitch - 1]} == PngFilter::paeth) {
          undo_chains<PngFilter::paeth, Step, 2>(row, pitch, bytes);
          --count;
          row += pitch;
        } else {
          undo_chains<PngFilter::paeth, Step>(row, pitch, bytes);
        }
        break;
      default: return false;
    }
  }
  return true;
}

}  // namespace

bool unfilter_png(const FilteredRows& rows, int count, std::size_t bytes) {
  switch (rows.step) {
    case 1: return undo_filters<1>(rows, count, bytes);
    case 2: return undo_filters<2>(rows, count, bytes);
    case 3: return undo_filters<3>(rows, count, bytes);
    case 4: return undo_filters<4>(rows, count, bytes);
    case 6: return undo_filters<6>(rows, count, bytes);
    default: return undo_filters<8>(rows, count, bytes);
  }
}

}  // namespace stoker
