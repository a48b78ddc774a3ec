// Each check accepts only what is known to be read alike. Refusing a file that would have been fine
// costs little, so the rare variants are not looked into.

#include "data/codecs/image/strict.hpp"

#include <fmt/core.h>
#include <zlib.h>

#include <algorithm>
#include <array>
#include <bitset>
#include <vector>

#include "base/system/faults.hpp"
#include "base/tensor/packing.hpp"
#include "data/codecs/container.hpp"
#include "data/codecs/image/image_format.hpp"

namespace stoker {
namespace {

std::size_t big_endian_at(std::string_view bytes, std::size_t at, std::size_t size) {
  return number_at(bytes, at, size, std::endian::big);
}

/// Where the marker after a JPEG scan's coded data begins, or npos.
std::size_t end_of_coded_data(std::string_view file, std::size_t at) {
  for (at = file.find('\xff', at); at < file.size() - 1; at = file.find('\xff', at + 1)) {
    const std::size_t next = big_endian_at(file, at + 1, 1);
    if (next != 0 && next != 0xff && (next < 0xd0 || next > 0xd7)) return at;
  }
  return std::string_view::npos;
}

/// Which coefficients of each component a progressive JPEG's scans have given down to the last bit.
class Progression {
 public:
  void add_scan(std::string_view header) {
    const std::size_t count = big_endian_at(header, 0, 1);
    const std::size_t first = big_endian_at(header, 1 + (2 * count), 1);
    const std::size_t last = big_endian_at(header, 2 + (2 * count), 1);
    if (big_endian_at(header, 3 + (2 * count), 1) % 16 != 0) return;
    for (std::size_t i = 0; i < count; ++i) {
      std::bitset<64>& done = done_[big_endian_at(header, 1 + (2 * i), 1)];
      for (std::size_t k = first; k <= last && k < done.size(); ++k) done.set(k);
    }
  }

  [[nodiscard]] std::size_t complete_components() const {
    return static_cast<std::size_t>(
        std::ranges::count_if(done_, [](const std::bitset<64>& done) { return done.all(); }));
  }

 private:
  std::array<std::bitset<64>, 256> done_{};
};

/// Pillow parses the segments itself, and refuses some that libjpeg passes over.
bool is_plain_segment(std::size_t marker, std::string_view data) {
  if (marker < 0xe0 || marker > 0xef) {
    constexpr std::string_view kUsual = "\xc0\xc1\xc2\xc4\xda\xdb\xdd\xfe";
    return kUsual.find(static_cast<char>(marker)) != std::string_view::npos;
  }
  if (data.starts_with("JFIF") || data.starts_with("Adobe")) return data.size() >= 7;
  if (data.starts_with("ICC_PROFILE")) return data.size() >= 14;
  return !data.starts_with("Photoshop") || !data.substr(data.size() - 6).starts_with("8BIM");
}

/// Pillow refuses some files without an end marker, and versions of libjpeg smooth an incomplete
/// progressive file differently.
bool is_plain_jpeg(std::string_view file) {
  constexpr std::size_t kProgressive = 0xc2;
  constexpr std::size_t kEnd = 0xd9;
  constexpr std::size_t kScan = 0xda;
  std::size_t frame = 0;
  std::size_t components = 0;
  Progression progression;
  for (std::size_t at = 2; at < file.size() - 1 && file[at] == '\xff';) {
    const std::size_t marker = big_endian_at(file, at + 1, 1);
    if (marker == kEnd) {
      return frame != kProgressive || progression.complete_components() == components;
    }
    if (marker == 0xff) {
      ++at;
      continue;
    }
    const std::size_t length = big_endian_at(file, at + 2, 2);
    if (length < 2 || at + 2 + length > file.size()) return false;
    const std::string_view segment = file.substr(at + 4, length - 2);
    if (!is_plain_segment(marker, segment)) return false;
    at += 2 + length;
    if (marker >= 0xc0 && marker <= kProgressive) {
      frame = marker;
      components = big_endian_at(segment, 5, 1);
    } else if (marker == kScan) {
      if (frame == 0) return false;
      // Most files end here, and their coded data need not be searched.
      if (frame != kProgressive && file.ends_with("\xff\xd9")) return true;
      progression.add_scan(segment);
      at = end_of_coded_data(file, at);
    }
  }
  return false;
}

/// Pillow refuses a PNG whose compressed text or profile inflates to more than 1 MiB.
bool is_modest_when_inflated(std::string_view type, std::string_view data) {
  std::size_t start = data.find('\0');
  if (start == std::string_view::npos || start + 2 > data.size()) return false;
  if (type == "iTXt") return data[start + 1] == 0;
  if (data[start + 1] != 0) return false;
  start += 2;
  thread_local std::vector<Bytef> inflated(std::size_t{1} << 19U);
  uLongf size = inflated.size();
  return uncompress(inflated.data(), &size, reinterpret_cast<const Bytef*>(data.data()) + start,
                    data.size() - start) == Z_OK;
}

/// Pillow clips 16-bit gray, and checks the chunks that libpng passes over.
bool is_plain_png(std::string_view file) {
  constexpr std::size_t kMostMetadata = std::size_t{32} << 20U;
  constexpr auto kLeastSizes = std::to_array<std::pair<std::string_view, std::size_t>>(
      {{"gAMA", 4}, {"cHRM", 32}, {"sRGB", 1}, {"pHYs", 9}});
  const std::size_t color_type = big_endian_at(file, 25, 1);
  if (big_endian_at(file, 24, 1) == 16 && color_type == 0) return false;
  std::size_t metadata = 0;
  for (std::size_t at = 8; at + 12 <= file.size();) {
    const std::size_t size = big_endian_at(file, at, 4);
    if (size > file.size() - at - 12) return false;
    const std::string_view type = file.substr(at + 4, 4);
    const std::string_view data = file.substr(at + 8, size);
    if (type == "IEND") return true;
    if (type != "IDAT") {
      const auto* const checked = reinterpret_cast<const Bytef*>(file.data()) + at + 4;
      if (crc32_z(0, checked, size + 4) != big_endian_at(file, at + 8 + size, 4)) return false;
      const bool may_inflate = type == "iCCP" || type == "zTXt" || type == "iTXt";
      if (may_inflate && !is_modest_when_inflated(type, data)) return false;
      metadata += size + (may_inflate ? std::size_t{1} << 19U : 0);
      const auto is_short = [&](const auto& least) {
        return type == least.first && size < least.second;
      };
      const bool lacks_color =
          type == "tRNS" && color_type != 3 && size < (color_type == 0 ? 2 : 6);
      if (type == "acTL" || metadata > kMostMetadata || lacks_color ||
          std::ranges::any_of(kLeastSizes, is_short)) {
        return false;
      }
    }
    at += 12 + size;
  }
  return false;
}

/// Uncompressed, in 24 bits or with a full palette of 8, and with every row's padding.
bool is_plain_bmp(std::string_view file) {
  const auto field = [&](std::size_t at, std::size_t size) { return number_at(file, at, size); };
  const std::uint64_t header = field(14, 4);
  const std::uint64_t bits = field(28, 2);
  const bool has_full_palette = bits == 8 && (field(46, 4) == 0 || field(46, 4) == 256);
  const auto height = static_cast<std::int64_t>(static_cast<std::int32_t>(field(22, 4)));
  const std::uint64_t pixels =
      ((field(18, 4) * bits) + 31) / 32 * 4 * static_cast<std::uint64_t>(std::abs(height));
  return (header == 40 || header == 108 || header == 124) && field(30, 4) == 0 &&
         (bits == 24 || has_full_palette) && field(10, 4) + pixels <= file.size();
}

/// Binary gray or colour whose header has no comment, and whose maximum value is 255.
bool is_plain_pnm(std::string_view file) {
  constexpr std::string_view kBlanks = " \t\r\n";
  if (!file.starts_with("P5") && !file.starts_with("P6")) return false;
  std::string_view number;
  for (std::size_t at = 2, count = 0; count < 3; ++count) {
    const std::size_t begin = file.find_first_not_of(kBlanks, at);
    const std::size_t end = file.find_first_not_of("0123456789", begin);
    if (begin == at || end == std::string_view::npos || end == begin || end > begin + 9)
      return false;
    number = file.substr(begin, end - begin);
    at = end;
    if (kBlanks.find(file[at]) == std::string_view::npos) return false;
  }
  return number == "255";
}

/// One whole picture, with no animation.
bool is_plain_webp(std::string_view file) {
  return number_at(file, 4, 4) + 8 == file.size() && !find_riff_chunk(file, "ANIM");
}

}  // namespace

void require_same_as_pillow(Bytes file) {
  using Check = bool (*)(std::string_view);
  static constexpr auto kChecks = std::to_array<std::pair<const ImageFormat*, Check>>({
      {&kinds::kJpeg, is_plain_jpeg},
      {&kinds::kPng, is_plain_png},
      {&kinds::kWebp, is_plain_webp},
      {&kinds::kBmp, is_plain_bmp},
      {&kinds::kPnm, is_plain_pnm},
  });
  for (const auto& [format, is_plain] : kChecks) {
    if (!format->recognises(text_of(file))) continue;
    if (is_plain(text_of(file))) return;
    throw BadData(fmt::format(
        "strict is set, and this {} is incomplete or of a kind that Pillow may read differently",
        format->name));
  }
  throw BadData("strict is set, and Pillow may read a file of this format differently");
}

}  // namespace stoker
