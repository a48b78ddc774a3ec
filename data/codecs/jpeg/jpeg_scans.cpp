#include "data/codecs/jpeg/jpeg_scans.hpp"

#include <fmt/core.h>

#include <string_view>

#include "base/system/faults.hpp"
#include "data/codecs/image/image_format.hpp"

namespace stoker {
namespace {

constexpr std::uint8_t kEndOfImage = 0xd9;
constexpr std::uint8_t kStartOfScan = 0xda;

/// Whether a length follows. None does after stuffing, fill bytes, restarts or reserved codes.
bool opens_segment(std::uint8_t code) {
  return (code >= 0xc0 && code < 0xd0) || (code >= kStartOfScan && code < 0xff);
}

}  // namespace

bool has_end_marker(Bytes scans) {
  constexpr std::string_view kMarker = "\xff\xd9";
  const std::string_view text = text_of(scans);
  return text.ends_with(kMarker) || text.find(kMarker) != std::string_view::npos;
}

std::optional<std::int64_t> count_scans(Bytes scans) {
  const std::string_view text = text_of(scans);
  std::int64_t count = 1;
  for (std::size_t at = text.find('\xff'); at != std::string_view::npos;
       at = text.find('\xff', at)) {
    if (++at == scans.size()) break;
    const std::uint8_t code = scans[at];
    if (code == kEndOfImage) return count;
    if (!opens_segment(code)) continue;
    if (at + 2 >= scans.size()) break;
    if (code == kStartOfScan) ++count;
    at += 1 + ((std::size_t{scans[at + 1]} << 8U) | scans[at + 2]);
  }
  return std::nullopt;
}

void require_scans_within(std::int64_t scans, const Limits& limits) {
  if (scans <= limits.jpeg_scans) return;
  throw BadData(fmt::format("the JPEG has {} scans, more than limits.jpeg_scans ({})", scans,
                            limits.jpeg_scans));
}

}  // namespace stoker
