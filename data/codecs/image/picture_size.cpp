#include "data/codecs/image/picture_size.hpp"

#include "base/system/faults.hpp"
#include "data/codecs/image/exif.hpp"
#include "data/codecs/image/image_format.hpp"
#include "data/codecs/jpeg/jpeg_decompressor.hpp"

namespace stoker {
namespace {

/// Most headers end within the first. A camera's thumbnail and colour profile need the second.
constexpr std::array<std::size_t, 2> kHeaderBytes = {16 << 10, 256 << 10};

/// EXIF's orientations from this one on swap the axes.
constexpr int kFirstSideways = 5;

std::optional<Extent> jpeg_header_size(Bytes start, Exif exif, const Limits& limits) {
  JpegDecompressor jpeg;
  try {
    jpeg.open(start);
  } catch (const BadData&) {
    return std::nullopt;
  }
  const Extent stored = checked_extent(jpeg.state().image_width, jpeg.state().image_height, limits);
  const bool swaps = exif == Exif::apply && jpeg_orientation(text_of(start)) >= kFirstSideways;
  return swaps ? Extent{stored.height, stored.width} : stored;
}

std::optional<Extent> png_header_size(std::string_view start, const Limits& limits) {
  if (start.size() < 24 || start.substr(12, 4) != "IHDR") return std::nullopt;
  const auto side = [&](std::size_t at) {
    return static_cast<std::uint32_t>(number_at(start, at, 4, std::endian::big));
  };
  return checked_extent(side(16), side(20), limits);
}

}  // namespace

Extent picture_size(const ReadStart& read, Exif exif, const Limits& limits, ImageDecoder& decoder) {
  for (const std::size_t most : kHeaderBytes) {
    const Bytes start = read(most);
    if (kinds::kJpeg.recognises(text_of(start))) {
      if (const auto size = jpeg_header_size(start, exif, limits)) return *size;
      continue;
    }
    // A PNG's orientation may come after its pixels.
    if (kinds::kPng.recognises(text_of(start)) && exif == Exif::ignore) {
      if (const auto size = png_header_size(text_of(start), limits)) return *size;
    }
    break;
  }
  const Bytes file = read(SIZE_MAX);
  return decoder.codec_for(file, exif).open(file, limits);
}

}  // namespace stoker
