#include "data/codecs/jpeg/jpeg_scans.hpp"
#include <fmt/core.h>
#include <algorithm>
#include <string_view>
#include <utility>
#include "base/system/faults.hpp"
#include "data/codecs/container.hpp"
#include "data/codecs/image/image_format.hpp"
#include "data/codecs/jpeg/jpeg_decompressor.hpp"

namespace stoker {
namespace {

constexpr std::uint8_t kEndOfImage = 0xd9;
constexpr std::uint8_t kStartOfScan = 0xda;

/// Whether a length follows. None does after stuffing, fill bytes, restarts or reserved codes.
bool opens_segment(std::uint8_t code) {
  return (code >= 0xc0 && code < 0xd0) || (code >= kStartOfScan && code < 0xff);
}

/// After `jpeg_start_decompress`, whether the scans held every bit of every component. A file that
/// is cut between two scans decodes without a complaint.
bool has_all_scans(const jpeg_decompress_struct& state) {
  for (int c = 0; c < state.num_components; ++c) {
    if (state.comp_info[c].quant_table == nullptr) return false;  // Set by its first scan.
    if (state.progressive_mode == FALSE) continue;
    if (std::ranges::any_of(state.coef_bits[c], [](int lacking) { return lacking != 0; })) {
      return false;
    }
  }
  return true;
}

bool is_whole_jpeg(Bytes file, const Limits& limits) {
  JpegDecompressor jpeg;
  jpeg_decompress_struct& state = jpeg.state();
  try {
    jpeg.open(file);
  } catch (const BadData&) {
    return false;
  }
  const auto scans = count_scans(jpeg.unread());
  // An arithmetic decoder may read past its data by design, so it does not notice a cut.
  if (!scans || state.arith_code == TRUE) return false;
  require_scans_within(*scans, limits);
  state.scale_denom = DCTSIZE;  // Only the codes matter, and this spares the transforms.
  std::vector<JSAMPLE> row(std::size_t{state.image_width} * MAX_COMPONENTS);
  JSAMPROW rows = row.data();
  try {
    jpeg.run([&] { jpeg_start_decompress(&state); });
    if (!has_all_scans(state)) return false;
    jpeg.run([&] {
      while (state.output_scanline < state.output_height) jpeg_read_scanlines(&state, &rows, 1);
    });
  } catch (const BadData&) {
    return false;
  }
  jpeg.finish();
  return jpeg.damage().empty();
}

}  // namespace

std::size_t find_marker(Bytes scans, std::size_t at) {
  constexpr std::size_t kTogether = 128;
  for (; at + kTogether < scans.size(); at += kTogether) {
    // Without branches, so that it is vectorised.
    std::uint8_t codes = 0;
    for (std::size_t i = 0; i < kTogether; ++i) {
      const auto is_prefix = static_cast<std::uint8_t>(scans[at + i] == 0xff ? 0xff : 0);
      codes |= static_cast<std::uint8_t>(is_prefix & scans[at + i + 1]);
    }
    if (codes != 0) break;
  }
  for (; at < scans.size(); ++at) {
    if (scans[at] == 0xff && (at + 1 == scans.size() || scans[at + 1] != 0)) return at;
  }
  return scans.size();
}

bool has_end_marker(Bytes scans) {
  constexpr std::string_view kMarker = "\xff\xd9";
  const std::string_view text = text_of(scans);
  return text.ends_with(kMarker) || text.find(kMarker) != std::string_view::npos;
}

std::optional<std::int64_t> count_scans(Bytes scans) {
  std::int64_t count = 1;
  for (std::size_t at = find_marker(scans, 0); at < scans.size(); at = find_marker(scans, at)) {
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

std::vector<std::uint8_t> with_end_marker(Bytes file, const Limits& limits) {
  // Zeros are valid codes, so libjpeg would decode the zeros at the end of an unfinished download
  // as pixels. The first two such zeros replace only the end marker. So up to two zeros may be
  // data, and with more, the picture must be whole without them.
  constexpr std::size_t kMarkerBytes = 2;
  const std::size_t zeros = trailing_zeros(text_of(file));
  const Bytes written = zeros > kMarkerBytes ? file.first(file.size() - zeros) : file;

  // Each 0xff at the end is padding, half of the marker, or data. Try the least data first.
  const auto without = [&](std::string_view bytes) {
    return written.first(text_of(written).find_last_not_of(bytes) + 1);
  };
  std::size_t tried = 0;
  for (const Bytes kept : {without({"\0\xff", 2}), without("\xff"), written}) {
    if (std::exchange(tried, kept.size()) == kept.size()) continue;
    std::vector<std::uint8_t> ended(kept.begin(), kept.end());
    if (text_of(kept).ends_with('\xff')) ended.push_back(0);  // As data, it is stuffed.
    ended.push_back(0xff);
    ended.push_back(JPEG_EOI);
    if (is_whole_jpeg(ended, limits)) return ended;
  }
  throw BadData(zeros > kMarkerBytes
                    ? "the JPEG is cut short: zeros take the place of the end of its picture"
                    : "the JPEG is cut short: it ends before its picture does");
}

}  // namespace stoker
