// The framing of MPEG audio, layers I to III, and the ID3 tags around it.

#include "data/codecs/audio/sound_container.hpp"

#include <fmt/core.h>

#include <array>

#include "base/system/faults.hpp"
#include "data/codecs/container.hpp"

namespace stoker {
namespace {

/// The four bytes that start a frame, as ISO/IEC 11172-3 and 13818-3 define them.
class MpegHeader {
 public:
  explicit MpegHeader(std::string_view frame) : word_(number_at(frame, 0, 4, std::endian::big)) {}

  [[nodiscard]] bool is_valid() const {
    return bits(21, 11) == 0x7ff && version() != 1 && layer() != 4 && bits(12, 4) != 15 &&
           bits(10, 2) != 3;
  }

  /// The size of the whole frame, or 0 if the header is invalid or has the "free" bit rate.
  [[nodiscard]] std::size_t frame_bytes() const {
    // In kbit/s: MPEG-1's three layers, then layer I of MPEG-2 and 2.5, then their other two.
    constexpr std::array<std::array<std::size_t, 15>, 5> kBitRates{{
        {0, 32, 64, 96, 128, 160, 192, 224, 256, 288, 320, 352, 384, 416, 448},
        {0, 32, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320, 384},
        {0, 32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320},
        {0, 32, 48, 56, 64, 80, 96, 112, 128, 144, 160, 176, 192, 224, 256},
        {0, 8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160},
    }};
    constexpr std::array<std::size_t, 3> kSampleRates{44100, 48000, 32000};
    constexpr std::array<std::size_t, 4> kRateDivisors{4, 0, 2, 1};
    if (!is_valid() || bits(12, 4) == 0) return 0;
    const std::size_t table = is_mpeg1() ? layer() - 1 : std::min<std::size_t>(layer(), 2) + 2;
    const std::size_t bit_rate = 1000 * kBitRates.at(table).at(bits(12, 4));
    const std::size_t rate = kSampleRates.at(bits(10, 2)) / kRateDivisors.at(version());
    const std::size_t padding = bits(9, 1);
    if (layer() == 1) return 4 * ((12 * bit_rate / rate) + padding);
    return ((layer() == 3 && !is_mpeg1() ? 72 : 144) * bit_rate / rate) + padding;
  }

  /// Where a Xing header would begin: after layer III's side information.
  [[nodiscard]] std::size_t xing_offset() const {
    const bool mono = bits(6, 2) == 3;
    if (is_mpeg1()) return mono ? 21 : 36;
    return mono ? 13 : 21;
  }

 private:
  [[nodiscard]] std::size_t bits(unsigned lowest, unsigned count) const {
    return (word_ >> lowest) & ((1U << count) - 1);
  }
  [[nodiscard]] std::size_t version() const { return bits(19, 2); }
  [[nodiscard]] bool is_mpeg1() const { return version() == 3; }
  [[nodiscard]] std::size_t layer() const { return 4 - bits(17, 2); }

  std::uint64_t word_;
};

/// The frame count in the Xing header, or 0. Most encoders don't count the header's own frame.
std::uint64_t stated_mpeg_frames(std::string_view file) {
  const std::string_view xing = part_of(file, MpegHeader(file).xing_offset());
  const bool has_count = (xing.starts_with("Xing") || xing.starts_with("Info")) &&
                         (number_at(xing, 4, 4, std::endian::big) & 1U) != 0;
  return has_count ? number_at(xing, 8, 4, std::endian::big) : 0;
}

/// Also skips an ID3v1 tag. Concatenated files have both kinds between their frames.
std::string_view after_any_id3_tags(std::string_view rest) {
  constexpr std::size_t kVersion1Bytes = 128;
  return after_id3_tags(rest.starts_with("TAG") ? part_of(rest, kVersion1Bytes) : rest);
}

}  // namespace

std::string_view after_id3_tags(std::string_view file) {
  constexpr std::size_t kHeader = 10;
  constexpr std::uint64_t kHasFooter = 0x10;
  while (file.size() >= kHeader && file.starts_with("ID3")) {
    std::size_t size = 0;
    for (const char byte : file.substr(6, 4)) {
      size = (size << 7U) | (static_cast<std::uint8_t>(byte) & 0x7fU);
    }
    const std::size_t footer = (number_at(file, 5, 1) & kHasFooter) != 0 ? kHeader : 0;
    file = part_of(file, kHeader + size + footer);
    file = part_of(file, file.find_first_not_of('\0'));
  }
  return file;
}

bool is_mpeg_frame(std::string_view bytes) { return MpegHeader(bytes).is_valid(); }

std::string_view checked_mpeg_frames(std::string_view file) {
  constexpr const char* kCut = "the MP3 is cut short: its last frame is not whole";
  std::uint64_t count = 0;
  std::size_t end = 0;
  std::string_view rest = file;
  while (const std::size_t size = MpegHeader(rest).frame_bytes()) {
    if (size > rest.size()) throw BadData(kCut);
    ++count;
    end = file.size() - rest.size() + size;
    rest = after_any_id3_tags(rest.substr(size));
  }
  const std::uint64_t stated = stated_mpeg_frames(file);
  if (stated != 0 && count > stated + 2) {
    throw BadData(fmt::format(
        "the MP3 has {} frames, and only the {} that its header states could be read; if it is "
        "several files joined, encode it again as one",
        count - 1, stated));
  }
  if (rest.size() < 4 && rest.starts_with('\xff')) throw BadData(kCut);
  const bool is_blank = trailing_zeros(rest) == rest.size();
  // Unknown bytes may be followed by more frames, so leave them for the decoder to search.
  if (!is_blank && !rest.starts_with("APETAGEX") && !rest.starts_with("LYRICSBEGIN")) return file;
  if (count < stated) {
    throw BadData(
        fmt::format("the MP3 is cut short: it has {} of {} MPEG frames", count - 1, stated));
  }
  // Zeros after the last frame are padding. If they begin inside it, the download was interrupted.
  if (stated == 0 && end < file.size() && trailing_zeros(file) >= file.size() - end + 4) {
    throw BadData("the MP3 is cut short: zeros take the place of its last frames");
  }
  return file.substr(0, end);
}

}  // namespace stoker
