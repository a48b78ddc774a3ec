#include "data/codecs/png/png_packer.hpp"

#include <algorithm>
#include <array>
#include <cstring>

#include "data/codecs/container.hpp"

namespace stoker {
namespace {

constexpr std::size_t kZlibHeaderBytes = 2;
constexpr std::size_t kAdlerBytes = 4;

/// RFC 1950, 2.2: deflate with a window of at most 32 KiB, no dictionary, and a right check.
bool is_zlib_header(std::array<std::uint8_t, kZlibHeaderBytes> header) {
  return (header[0] & 0x8fU) == 8 && (header[1] & 0x20U) == 0 &&
         ((256 * header[0]) + header[1]) % 31 == 0;
}

PngColours colours_of(const PlainPng& png, bool unchanged) {
  const bool looks_up = png.samples.model == Samples::Model::palette && !unchanged;
  const unsigned stretch = png.stretch(unchanged);
  PngColours colours{};
  for (unsigned value = 0; value < 256; ++value) {
    const auto [red, green, blue] = png.samples.palette[value];
    colours.of[value] =
        looks_up ? red + (green * 0x100U) + (blue * 0x10000U) : (value * stretch % 256) * 0x010101U;
  }
  return colours;
}

}  // namespace

std::optional<Packing> PngPacker::open(const PlainPng& png, const PackRequest& request) {
  if (png.stream_bytes <= kZlibHeaderBytes + kAdlerBytes ||
      png.stream_bytes > kMostPngStreamBytes) {
    return std::nullopt;
  }
  const std::size_t stream_bytes = png.stream_bytes - kZlibHeaderBytes - kAdlerBytes;
  frame_ = {png.rows, request.window, static_cast<std::uint32_t>(stream_bytes)};
  unchanged_ = request.unchanged;
  const Packing packing{DeviceDecoder::png, packed_png_bytes(stream_bytes)};
  return well_formed(frame_, packing.bytes) ? std::optional(packing) : std::nullopt;
}

bool PngPacker::pack(const PlainPng& png, MutableBytes out) {
  // The header lands on the end of the colours, and the checksum on the start of the padding.
  const MutableBytes stream = out.subspan(kPngStreamOffset - kZlibHeaderBytes, png.stream_bytes);
  copy_png_stream(png.file, stream);
  if (!is_zlib_header({stream[0], stream[1]})) return false;
  frame_.adler = static_cast<std::uint32_t>(
      number_at(text_of(stream.last(kAdlerBytes)), 0, kAdlerBytes, std::endian::big));

  const PngColours colours = colours_of(png, unchanged_);
  std::memcpy(out.data(), &frame_, sizeof frame_);
  std::memcpy(&out[sizeof frame_], &colours, sizeof colours);
  std::ranges::fill(out.subspan(kPngStreamOffset + frame_.stream_bytes), 0);
  return true;
}

}  // namespace stoker
