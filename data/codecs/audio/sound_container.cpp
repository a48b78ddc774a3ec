#include "data/codecs/audio/sound_container.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <boost/crc.hpp>
#include <charconv>

#include "base/system/faults.hpp"
#include "data/codecs/container.hpp"

namespace stoker {
namespace {

constexpr std::endian kBig = std::endian::big;

/// A program that writes to a pipe cannot know the size, and claims about 2 or 4 GiB.
constexpr std::uint64_t kLeastUnknownSize = 0x7f000000;

/// The same for sizes of 64 bits.
constexpr std::uint64_t kLeastUnknownLongSize = std::uint64_t{1} << 62U;

void require_bytes(std::string_view format, std::uint64_t stated, std::size_t present,
                   std::uint64_t least_unknown = kLeastUnknownSize) {
  if (stated <= present || stated >= least_unknown) return;
  throw BadData(fmt::format("the {} is cut short: it has {} of {} bytes of samples", format,
                            present, stated));
}

[[noreturn]] void refuse_headers_alone(std::string_view format) {
  throw BadData(fmt::format("the {} is cut short: it ends before its samples begin", format));
}

bool is_riff_chunk(std::string_view bytes, std::endian order) {
  return 8 + number_at(bytes, 4, 4, order) <= bytes.size() &&
         std::ranges::all_of(bytes.substr(0, 4), [](char c) { return c >= ' ' && c <= '~'; });
}

SoundStream checked_wav(std::string_view file) {
  const auto data = find_riff_chunk(file, "data");
  if (!data) {
    // libsndfile can get past some chunks of a wrong size, so let it try if "data" is anywhere.
    if (part_of(file, file.find("data")).size() < 8) refuse_headers_alone("WAV");
    return {"WAV", file};
  }
  if (const auto long_sizes = find_riff_chunk(file, "ds64")) {
    require_bytes("WAV", number_at(long_sizes->data(), 8, 8), data->rest.size(),
                  kLeastUnknownLongSize);
  } else {
    require_bytes("WAV", data->claimed_size, data->rest.size());
  }
  constexpr std::uint64_t kMp3 = 0x55;
  const auto order = file.starts_with("RIFX") ? kBig : std::endian::little;
  const auto format = find_riff_chunk(file, "fmt ");
  if (format && number_at(format->data(), 0, 2, order) == kMp3) {
    return {"MP3", checked_mpeg_frames(data->data())};
  }
  SoundStream stream{"WAV", file};
  if (data->claimed_size == 0 && !data->rest.empty() && !is_riff_chunk(data->rest, order)) {
    stream.unwritten_size_at = file.size() - data->rest.size() - 4;
  }
  return stream;
}

SoundStream checked_iff(std::string_view file, std::string_view format, std::string_view chunk) {
  const auto data = find_riff_chunk(file, chunk);
  if (data) {
    require_bytes(format, data->claimed_size, data->rest.size());
  } else if (8 + number_at(file, 4, 4, kBig) > file.size()) {
    refuse_headers_alone(format);
  }
  return {format, file};
}

SoundStream checked_au(std::string_view file) {
  const auto order = file.starts_with(".snd") ? kBig : std::endian::little;
  require_bytes("AU", number_at(file, 8, 4, order),
                part_of(file, number_at(file, 4, 4, order)).size());
  return {"AU", file};
}

SoundStream checked_caf(std::string_view file) {
  constexpr std::size_t kChunkHeader = 12;
  for (std::string_view rest = part_of(file, 8); rest.size() >= kChunkHeader;) {
    const std::uint64_t size = number_at(rest, 4, 8, kBig);
    require_bytes("CAF", size, rest.size() - kChunkHeader, kLeastUnknownLongSize);
    if (rest.starts_with("data")) return {"CAF", file};
    rest = part_of(rest.substr(kChunkHeader), size);
  }
  refuse_headers_alone("CAF");
}

constexpr std::size_t kPageHeader = 27;

/// The Ogg page (RFC 3533) that `rest` starts with, or nothing if there is no whole one.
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

/// An Ogg file up to the end of its last page. Throws BadData if a page is cut short or fails its
/// checksum, if no page ends the stream, or if another stream follows.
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

SoundStream checked_sphere(std::string_view file) {
  constexpr std::string_view kKey = "sample_count -i ";
  const std::string_view header = file.substr(0, 1024);
  const std::string_view count = part_of(part_of(header, header.find(kKey)), kKey.size());
  SoundStream stream{"NIST SPHERE file", file};
  std::from_chars(count.data(), count.data() + count.size(), stream.least_frames);
  return stream;
}

}  // namespace

SoundStream checked_sound_stream(std::string_view file) {
  file = after_id3_tags(file);
  const std::string_view magic = file.substr(0, 4);
  const std::string_view form = part_of(file, 8, 4);
  if ((magic == "RIFF" || magic == "RIFX" || magic == "RF64") && form == "WAVE") {
    return checked_wav(file);
  }
  if (magic == "fLaC") return {"FLAC", file};
  if (magic == "OggS") return {"Ogg file", checked_ogg_pages(file)};
  if (is_mpeg_frame(file)) return {"MP3", checked_mpeg_frames(file)};
  if (magic == "FORM" && form.starts_with("AIF")) return checked_iff(file, "AIFF", "SSND");
  if (magic == "FORM" && (form == "8SVX" || form == "16SV"))
    return checked_iff(file, "SVX", "BODY");
  if (magic == ".snd" || magic == "dns.") return checked_au(file);
  if (magic == "caff") return checked_caf(file);
  if (magic == "NIST") return checked_sphere(file);
  if (magic == "riff") {
    require_bytes("W64", number_at(file, 16, 8), file.size(), kLeastUnknownLongSize);
    return {"W64", file};
  }
  return {"sound file", file};
}

}  // namespace stoker
