// The pages of RFC 3533.

#include "data/codecs/audio/ogg_pages.hpp"

#include <fmt/core.h>

#include <boost/crc.hpp>

#include "base/system/faults.hpp"
#include "data/codecs/container.hpp"

namespace stoker {
namespace {

constexpr std::size_t kPageHeader = 27;

/// The page that `rest` starts with, or nothing if there is no whole one.
std::string_view ogg_page(std::string_view rest) {
  if (!rest.starts_with("OggS")) return {};
  const std::size_t segments = number_at(rest, kPageHeader - 1, 1);
  std::size_t size = kPageHeader + segments;
  for (const char length : part_of(rest, kPageHeader, segments)) {
    size += static_cast<std::uint8_t>(length);
  }
  return size <= rest.size() ? rest.substr(0, size) : std::string_view();
}

bool has_right_checksum(std::string_view page) {
  constexpr std::size_t kChecksumAt = 22;
  constexpr std::uint32_t kZero = 0;  ///< The checksum is computed with its own field zeroed.
  boost::crc_optimal<32, 0x04c11db7> crc;
  crc.process_bytes(page.data(), kChecksumAt);
  crc.process_bytes(&kZero, 4);
  const std::string_view rest = page.substr(kChecksumAt + 4);
  crc.process_bytes(rest.data(), rest.size());
  return crc.checksum() == number_at(page, kChecksumAt, 4);
}

}  // namespace

std::string_view checked_ogg_pages(std::string_view file) {
  constexpr std::uint64_t kBeginsStream = 2;
  constexpr std::uint64_t kEndsStream = 4;
  std::size_t at = 0;
  bool ended = false;
  for (std::string_view page = ogg_page(file); !page.empty(); page = ogg_page(file.substr(at))) {
    if (!has_right_checksum(page)) {
      throw BadData(fmt::format(
          "the Ogg file is damaged or cut short: its page at byte {} fails its checksum", at));
    }
    const std::uint64_t flags = number_at(page, 5, 1);
    if (ended && (flags & kBeginsStream) != 0) {
      throw BadData(
          "the Ogg file holds several streams, one after another, and only the first could be "
          "read; encode it again as one");
    }
    ended = (flags & kEndsStream) != 0;
    at += page.size();
  }
  if (!ended || file.substr(at).starts_with("OggS")) {
    throw BadData("the Ogg file is cut short: no page ends its stream");
  }
  return file.substr(0, at);
}

}  // namespace stoker
