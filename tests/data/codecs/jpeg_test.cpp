#include <algorithm>
#include <array>

#include "base/system/faults.hpp"
#include "tests/data/codecs/pictures.hpp"
#include "tests/support/catch.hpp"

namespace test {
namespace {

using stoker::BadData;
using stoker::Extent;
using stoker::ImageDecoder;
using stoker::Rect;

constexpr std::uint8_t kFrame = 0xc0;
constexpr std::uint8_t kHuffman = 0xc4;
constexpr std::uint8_t kEnd = 0xd9;
constexpr std::uint8_t kScan = 0xda;
constexpr std::uint8_t kQuantisation = 0xdb;
constexpr std::uint8_t kComment = 0xfe;
constexpr Rect kCorner{{0, 1}, {0, 1}};

File::iterator find_marker(File& file, std::uint8_t code) {
  return std::ranges::search(file, File{0xff, code}).begin();
}

File with_bytes_before(std::uint8_t code, const File& bytes, File file) {
  file.insert(find_marker(file, code), bytes.begin(), bytes.end());
  return file;
}

File without_segments(std::uint8_t code, File file) {
  for (auto at = find_marker(file, code); at != file.end(); at = find_marker(file, code)) {
    file.erase(at, at + 2 + (at[2] << 8U) + at[3]);
  }
  return file;
}

std::string fault_of(const File& file, const Request& request = {}) {
  ImageDecoder decoder;
  return message_of<BadData>([&] { decode(decoder, file, request); });
}

/// How many of some random windows differ from `whole`, or from themselves when decoded again.
int wrong_windows(const File& file, const Picture& whole) {
  ImageDecoder decoder;
  std::mt19937 random(file.size());
  int wrong = 0;
  for (int i = 0; i < 40; ++i) {
    const Rect window = random_window({whole.rect.x.end, whole.rect.y.end}, random);
    const Picture part = decode(decoder, file, {.window = window, .channels = whole.channels});
    const Picture again =
        decode(decoder, file, {.window = window, .channels = whole.channels, .filler = 255});
    if (part.cut(window) != whole.cut(window) || part.pixels != again.pixels) ++wrong;
  }
  return wrong;
}

TEST_CASE("a JPEG's window equals that part of libjpeg's whole picture") {
  const Extent sampling = GENERATE(Extent{1, 1}, Extent{2, 1}, Extent{1, 2}, Extent{2, 2},
                                   Extent{4, 1}, Extent{4, 2}, Extent{3, 1}, Extent{1, 4});
  const Scans scans =
      GENERATE(Scans::one, Scans::one_per_component, Scans::progressive, Scans::dc_only);
  const Extent extent = GENERATE(Extent{83, 61}, Extent{96, 48}, Extent{33, 34}, Extent{3, 2});
  for (const JpegRecipe& recipe : {
           JpegRecipe{extent, 3, sampling, scans},
           JpegRecipe{extent, 1, sampling, scans},
           JpegRecipe{extent, 3, sampling, scans, 3},
           JpegRecipe{extent, 3, sampling, scans, 0, true},
       }) {
    CAPTURE(sampling.width, sampling.height, scans, extent.width, recipe.channels,
            recipe.restart_interval, recipe.arithmetic);
    const File file = encode_jpeg(recipe);
    CHECK(wrong_windows(file, decode_with_libjpeg(file)) == 0);
  }
}

TEST_CASE("a JPEG's window equals that part of the whole after a change of mode") {
  const int stored = GENERATE(1, 3, 4);
  const int wanted = GENERATE(1, 3);
  const int sampling = GENERATE(1, 2);
  const File file = encode_jpeg({.channels = stored, .sampling = {sampling, sampling}});
  ImageDecoder decoder;
  CHECK(wrong_windows(file, decode(decoder, file, {.channels = wanted})) == 0);
}

TEST_CASE("a JPEG's window is widened only to whole blocks and their neighbouring chroma") {
  ImageDecoder decoder;
  const Request request{.window = Rect{{33, 50}, {20, 30}}};
  const Rect full = decode(decoder, encode_jpeg({}), request).rect;
  const Rect halved = decode(decoder, encode_jpeg({.sampling = {2, 2}}), request).rect;
  CHECK(std::array{full.x.begin, full.x.end, full.y.begin, full.y.end} ==
        std::array{32, 50, 20, 30});
  CHECK(std::array{halved.x.begin, halved.x.end, halved.y.size()} == std::array{16, 52, 10});
}

TEST_CASE("a JPEG inherits no tables from the file before it") {
  ImageDecoder decoder;
  const File standard = encode_jpeg({});
  decode(decoder, encode_jpeg({.optimized = true}));
  // Frames of Motion JPEG leave their Huffman tables out, and mean the standard's.
  CHECK(decode(decoder, without_segments(kHuffman, standard)).pixels ==
        decode_with_libjpeg(standard).pixels);
  CHECK_THROWS_AS(decode(decoder, without_segments(kQuantisation, standard)), BadData);
  CHECK(decode(decoder, standard).pixels == decode_with_libjpeg(standard).pixels);
}

TEST_CASE("a JPEG cut anywhere before its end marker is bad, whatever the window") {
  const Scans scans = GENERATE(Scans::one, Scans::one_per_component, Scans::progressive);
  // The end marker in the comment stands for a thumbnail's.
  const File file = with_bytes_before(kQuantisation, {0xff, kComment, 0, 4, 0xff, kEnd},
                                      encode_jpeg({.extent = {24, 40}, .scans = scans}));
  for (auto end = file.begin() + 3; end != file.end() - 2; ++end) {
    CAPTURE(end - file.begin());
    REQUIRE_THAT(fault_of(File(file.begin(), end), {.window = kCorner}), ContainsSubstring("JPEG"));
  }
  CHECK_THAT(fault_of(File(file.begin(), file.end() - 3)), ContainsSubstring("cut short"));
  CHECK(wrong_windows(File(file.begin(), file.end() - 2), decode_with_libjpeg(file)) == 0);
}

TEST_CASE("a JPEG needs its end marker where nothing else shows that it is whole") {
  for (const File& file :
       {encode_jpeg({.arithmetic = true}), encode_jpeg({.scans = Scans::dc_only})}) {
    CHECK_THAT(fault_of(File(file.begin(), file.end() - 2)), ContainsSubstring("cut short"));
  }
}

TEST_CASE("a JPEG without its end marker is packed for the GPU as if it had one") {
  const auto packed = [](const File& file) {
    ImageDecoder decoder;
    stoker::ImageCodec& codec = decoder.codec_for(file);
    const Extent extent = codec.open(file, {});
    File scan(codec.open_packing({Rect::whole(extent)}).value_or(stoker::Packing{}).bytes);
    REQUIRE_FALSE(scan.empty());
    REQUIRE(codec.pack(scan));
    return scan;
  };
  const File file = encode_jpeg({.restart_interval = GENERATE(0U, 4U)});
  File padded(file.begin(), file.end() - 2);
  padded.resize(file.size() + 62);
  CHECK(packed(padded) == packed(file));
}

TEST_CASE("harmless oddities in a JPEG change no pixel and are not damage") {
  const File file = encode_jpeg({.scans = GENERATE(Scans::one, Scans::progressive)});
  File followed = file;
  followed.insert(followed.end(), file.begin(), file.end() - 100);
  ImageDecoder decoder;
  for (const File& odd :
       {followed, with_bytes_before(kQuantisation, {1, 2, 3}, file),
        with_bytes_before(kEnd, File(40, 0), file), with_bytes_before(kEnd, {0xff, 0xff}, file),
        with_bytes_before(kEnd, {0xff, kComment, 0, 4, 0xff, kScan}, file)}) {
    const Picture picture = decode(decoder, odd);
    CHECK(picture.pixels == decode_with_libjpeg(file).pixels);
    CHECK(picture.damage.empty());
  }
}

TEST_CASE("a damaged JPEG decodes as libjpeg decodes it, and says so") {
  const File file = encode_jpeg({.restart_interval = GENERATE(0U, 4U)});
  File holed = file;
  holed.erase(holed.end() - 1500, holed.end() - 500);
  ImageDecoder decoder;
  for (const File& damaged : {holed, with_bytes_before(kEnd, File(40, 7), file),
                              with_bytes_before(kEnd, {0xff, 0xd8}, file)}) {
    const Picture picture = decode(decoder, damaged);
    CHECK_FALSE(picture.damage.empty());
    CHECK(wrong_windows(damaged, decode_with_libjpeg(damaged)) == 0);
  }
  CHECK(decode(decoder, file).damage.empty());
}

TEST_CASE("a JPEG past a limit, or of a kind without pixels, is refused by name") {
  ImageDecoder decoder;
  const File file = encode_jpeg({.extent = {20, 10}, .scans = Scans::progressive});
  CHECK_NOTHROW(decode(decoder, file, {.limits = {.image_pixels = 200, .jpeg_scans = 10}}));
  CHECK_THAT(fault_of(file, {.limits = {.image_pixels = 199}}),
             ContainsSubstring("limits.image_pixels"));
  CHECK_THAT(fault_of(file, {.limits = {.jpeg_scans = 9}}), ContainsSubstring("limits.jpeg_scans"));
  CHECK_THAT(fault_of(encode_jpeg({.channels = 2})), ContainsSubstring("2 components"));

  File deep = encode_jpeg({});
  find_marker(deep, kFrame)[4] = 12;
  CHECK_THAT(fault_of(deep), ContainsSubstring("12-bit"));
}

}  // namespace
}  // namespace test
