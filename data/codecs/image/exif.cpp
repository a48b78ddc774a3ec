#include "data/codecs/image/exif.hpp"
#include <zlib.h>
#include <algorithm>
#include <array>
#include <charconv>
#include <cstring>
#include <new>
#include <string>
#include <type_traits>
#include "data/codecs/container.hpp"
#include "data/codecs/tiff/tiff_directory.hpp"

namespace stoker {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view kExifPrefix = "Exif\0\0"sv;

int checked(std::uint64_t orientation) {
  return orientation >= 1 && orientation <= 8 ? static_cast<int>(orientation) : 1;
}

int orientation_in(std::string_view exif, std::string_view xmp) {
  constexpr std::uint64_t kOrientationTag = 274;
  while (exif.starts_with(kExifPrefix)) exif.remove_prefix(kExifPrefix.size());
  const TiffDirectory directory(exif);
  if (const auto entry = directory.find(kOrientationTag)) return checked(directory.integer(*entry));

  constexpr std::string_view kName = "tiff:Orientation";
  for (std::size_t at = xmp.find(kName); at != std::string_view::npos; at = xmp.find(kName)) {
    xmp.remove_prefix(at + kName.size());
    for (const std::string_view opening : {"=\""sv, ">"sv}) {
      const std::uint64_t digit = number_at(xmp, opening.size(), 1) - '0';
      if (xmp.starts_with(opening) && digit <= 9) return checked(digit);
    }
  }
  return 1;
}

std::string_view after(std::string_view text, char separator) {
  const std::size_t at = text.find(separator);
  return at == std::string_view::npos ? "" : text.substr(at + 1);
}

/// Inflates at most 1 MiB, which is Pillow's limit for a PNG's text.
std::string inflated(std::string_view packed) {
  constexpr std::size_t kMostRatio = 1032;
  std::string text(std::min(packed.size() * kMostRatio, std::size_t{1} << 20U), '\0');
  if (text.empty()) return text;
  uLongf size = text.size();
  const int status = uncompress(reinterpret_cast<Bytef*>(text.data()), &size,
                                reinterpret_cast<const Bytef*>(packed.data()), packed.size());
  if (status == Z_MEM_ERROR) throw std::bad_alloc();
  text.resize(status == Z_OK || status == Z_BUF_ERROR ? size : 0);
  return text;
}

struct NamedChunk {
  std::string_view type;
  std::string_view data;

  /// The text of a tEXt, zTXt or iTXt chunk.
  [[nodiscard]] std::string text() const {
    const std::string_view rest = after(data, '\0');
    if (type == "tEXt") return std::string(rest);
    if (type == "zTXt") return inflated(part_of(rest, 1));
    // The text comes after a flag, a method, a language and a translated keyword.
    const std::string_view value = after(after(part_of(rest, 2), '\0'), '\0');
    return number_at(rest, 0, 1) == 0 ? std::string(value) : inflated(value);
  }
};

/// ImageMagick's form: three lines of heading, and then lines of hexadecimal.
std::string from_raw_profile(std::string_view text) {
  for (int line = 0; line < 3; ++line) text = after(text, '\n');
  std::string bytes;
  while (text.size() >= 2) {
    std::uint8_t byte = 0;
    const std::array pair{text[0], text[1]};
    const bool is_pair = std::from_chars(pair.data(), pair.data() + 2, byte, 16).ec == std::errc{};
    if (is_pair) bytes += static_cast<char>(byte);
    text.remove_prefix(is_pair ? 2 : 1);
  }
  return bytes;
}

/// Fills `out` from `first` on, stepping `across` bytes for a column and `down` for a row. It goes
/// in bands of columns, so that a quarter turn finds the stored rows still in the cache.
template <class Size>
void gather(const std::uint8_t* first, std::ptrdiff_t across, std::ptrdiff_t down, Size size,
            const ImageView& out) {
  constexpr int kBand = 64;
  const int width = out.rect.x.size();
  for (int left = 0; left < width; left += kBand) {
    const int right = std::min(left + kBand, width);
    for (int y = 0; y < out.rect.y.size(); ++y) {
      std::uint8_t* pixel = out.at(out.rect.x.begin + left, out.rect.y.begin + y);
      for (int x = left; x < right; ++x, pixel += size) {
        std::memcpy(pixel, first + ((y * down) + (x * across)), size);
      }
    }
  }
}

}  // namespace

int jpeg_orientation(std::string_view file) {
  constexpr std::string_view kXmpPrefix = "http://ns.adobe.com/xap/1.0/\0"sv;
  constexpr std::uint64_t kApp1 = 0xe1;
  constexpr std::uint64_t kStartOfScan = 0xda;
  std::string exif;
  std::string_view xmp;
  for (std::size_t at = file.find('\xff'); at != std::string_view::npos;
       at = file.find('\xff', at)) {
    const std::uint64_t code = number_at(file, ++at, 1);
    if (code == kStartOfScan) break;
    if (code < 0xc0 || code == 0xff || (code >= 0xd0 && code < kStartOfScan)) continue;
    const std::uint64_t size = number_at(file, at + 1, 2, std::endian::big);
    const std::string_view data = part_of(part_of(file, at + 1, size), 2);
    if (code == kApp1 && data.starts_with(kExifPrefix)) exif += data.substr(kExifPrefix.size());
    if (code == kApp1 && data.starts_with(kXmpPrefix)) xmp = data;
    at += 1 + size;
  }
  return orientation_in(exif, xmp);
}

int png_orientation(std::string_view file) {
  std::optional<std::string_view> exif;
  NamedChunk profile;
  NamedChunk xmp;
  for (std::uint64_t at = 8; at + 12 <= file.size();) {
    const std::uint64_t size = number_at(file, at, 4, std::endian::big);
    const NamedChunk chunk{file.substr(at + 4, 4), file.substr(at + 8, size)};
    at += 12 + size;
    if (chunk.type == "IEND") break;
    if (chunk.type == "eXIf") exif = chunk.data;
    if (chunk.type != "tEXt" && chunk.type != "zTXt" && chunk.type != "iTXt") continue;
    if (chunk.type == "tEXt" && chunk.data.starts_with("exif\0"sv)) exif = after(chunk.data, '\0');
    if (chunk.data.starts_with("Raw profile type exif\0"sv)) profile = chunk;
    if (chunk.data.starts_with("XML:com.adobe.xmp\0"sv)) xmp = chunk;
  }
  return exif ? orientation_in(*exif, xmp.text())
              : orientation_in(from_raw_profile(profile.text()), xmp.text());
}

int tiff_orientation(std::string_view file) {
  constexpr std::uint64_t kXmpTag = 700;
  const auto xmp = TiffDirectory(file).find(kXmpTag);
  return orientation_in(file, xmp ? *xmp->value : "");
}

int webp_orientation(std::string_view file) {
  // A chunk counts only if the extended header announces it.
  const auto header = find_riff_chunk(file, "VP8X");
  const auto announced = [&](std::string_view name, std::uint64_t flag) {
    const auto chunk = find_riff_chunk(file, name);
    return header && chunk && (number_at(header->data(), 0, 1) & flag) != 0 ? chunk->data() : "";
  };
  return orientation_in(announced("EXIF", 8), announced("XMP ", 4));
}

void UprightCodec::wrap(ImageCodec& inner, int orientation) {
  inner_ = &inner;
  swaps_ = orientation >= 5;
  mirrors_x_ = orientation == 2 || orientation == 3 || orientation == 7 || orientation == 8;
  mirrors_y_ = orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
}

Extent UprightCodec::open(Bytes file, const Limits& limits) {
  stored_extent_ = inner_->open(file, limits);
  return swaps_ ? Extent{stored_extent_.height, stored_extent_.width} : stored_extent_;
}

void UprightCodec::decode(const ImageView& out) {
  const ImageView stored = room_for(out);
  inner_->decode(stored);
  turn(stored, out);
}

void UprightCodec::decode_unchanged(const ImageView& out) {
  const ImageView stored = room_for(out);
  inner_->decode_unchanged(stored);
  turn(stored, out);
}

Rect UprightCodec::stored_rect(Rect upright) const {
  Rect rect = swaps_ ? Rect{upright.y, upright.x} : upright;
  const auto [width, height] = stored_extent_;
  if (mirrors_x_) rect.x = {width - rect.x.end, width - rect.x.begin};
  if (mirrors_y_) rect.y = {height - rect.y.end, height - rect.y.begin};
  return rect;
}

ImageView UprightCodec::room_for(const ImageView& out) {
  ImageView stored{nullptr, inner_->widen(stored_rect(out.rect)), out.channels};
  stored.data = stored_.take(stored.bytes()).data();
  return stored;
}

void UprightCodec::turn(const ImageView& stored, const ImageView& out) const {
  const Rect rect = stored_rect(out.rect);
  const std::uint8_t* const first = stored.at(mirrors_x_ ? rect.x.end - 1 : rect.x.begin,
                                              mirrors_y_ ? rect.y.end - 1 : rect.y.begin);
  std::ptrdiff_t across = mirrors_x_ ? -stored.channels : stored.channels;
  std::ptrdiff_t down = static_cast<std::ptrdiff_t>(stored.pitch()) * (mirrors_y_ ? -1 : 1);
  if (swaps_) std::swap(across, down);
  switch (out.channels) {
    case 1: gather(first, across, down, std::integral_constant<std::size_t, 1>{}, out); break;
    case 3: gather(first, across, down, std::integral_constant<std::size_t, 3>{}, out); break;
    default: gather(first, across, down, static_cast<std::size_t>(out.channels), out);
  }
}

}  // namespace stoker
