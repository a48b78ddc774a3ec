#include <zlib.h>

#include "base/system/faults.hpp"
#include "tests/data/codecs/pictures.hpp"
#include "tests/support/catch.hpp"

namespace test {
namespace {

using stoker::BadData;
using stoker::Extent;
using stoker::ImageDecoder;
using stoker::Rect;

Picture as_rgb(const Picture& picture) {
  Picture rgb{picture.rect, 3, {}};
  const auto step = static_cast<std::size_t>(picture.channels);
  for (std::size_t at = 0; at < picture.pixels.size(); at += step) {
    for (std::size_t c = 0; c < 3; ++c)
      rgb.pixels.push_back(picture.pixels[at + (step < 3 ? 0 : c)]);
  }
  return rgb;
}

/// A small file whose header claims another size.
File claiming(std::uint32_t width, std::uint32_t height) {
  File file = encode_png(noise({4, 4}, 3), 8, false);
  const auto put = [&](std::size_t at, unsigned long value) {
    for (std::size_t i = 0; i < 4; ++i)
      file[at + i] = static_cast<std::uint8_t>(value >> (24 - 8 * i));
  };
  put(16, width);
  put(20, height);
  put(29, crc32(0, &file[12], 17));
  return file;
}

TEST_CASE("a PNG's window holds the high bytes that were stored, without alpha or gamma") {
  const Extent extent = GENERATE(Extent{37, 29}, Extent{1, 1}, Extent{2, 9}, Extent{5, 1});
  const int channels = GENERATE(1, 2, 3, 4);
  const int bits = GENERATE(8, 16);
  const bool interlaced = GENERATE(false, true);
  CAPTURE(extent.width, channels, bits, interlaced);
  const Picture stored = noise(extent, channels);
  const File file = encode_png(stored, bits, interlaced);

  ImageDecoder decoder;
  const Picture rgb = decode(decoder, file);
  const Picture gray = decode(decoder, file, {.channels = 1});
  CHECK(rgb.pixels == as_rgb(stored).pixels);
  CHECK(rgb.damage.empty());
  if (channels == 1) CHECK(gray.pixels == stored.pixels);
  std::mt19937 random(file.size());
  for (int i = 0; i < 20; ++i) {
    const Rect window = random_window(extent, random);
    REQUIRE(decode(decoder, file, {.window = window}).pixels == rgb.cut(window));
    REQUIRE(decode(decoder, file, {.window = window, .channels = 1}).pixels == gray.cut(window));
  }
}

TEST_CASE(
    "a PNG cut before its end chunk is bad, whatever the window, but bytes may follow its end") {
  const Picture stored = noise({9, 9}, 3);
  File file = encode_png(stored, 8, false);
  ImageDecoder decoder;
  for (auto end = file.begin() + 8; end != file.end() - 12; ++end) {
    REQUIRE_THROWS_WITH(decode(decoder, File(file.begin(), end), {.window = Rect{{0, 1}, {0, 1}}}),
                        ContainsSubstring("cut short"));
  }
  file.resize(file.size() + 50, 7);
  CHECK(decode(decoder, file).pixels == stored.pixels);
}

TEST_CASE("in a PNG, a wrong checksum is damage, and wrong data is bad") {
  const Picture stored = noise({9, 9}, 3);
  const File file = encode_png(stored, 8, false);
  const auto flipped = [&](std::size_t from_end) {
    File changed = file;
    changed[file.size() - from_end] ^= 0xffU;
    return changed;
  };
  ImageDecoder decoder;
  const Picture picture = decode(decoder, flipped(13));
  CHECK(picture.pixels == stored.pixels);
  CHECK_THAT(picture.damage, ContainsSubstring("CRC"));
  CHECK_THROWS_AS(decode(decoder, flipped(100)), BadData);
  CHECK_THROWS_AS(decode(decoder, claiming(4, 5)), BadData);
  CHECK(decode(decoder, file).damage.empty());
}

TEST_CASE("a PNG past a limit is refused when it is opened") {
  ImageDecoder decoder;
  const auto open = [&](const File& file) { return decoder.codec_for(file).open(file, {}); };
  CHECK(open(claiming(2'000'000, 128)).width == 2'000'000);
  CHECK_THROWS_WITH(open(claiming(2'000'000, 129)), ContainsSubstring("limits.image_pixels"));
  CHECK_THROWS_WITH(open(claiming(stoker::kMaxSide + 1, 1)), ContainsSubstring("no side"));
}

TEST_CASE("a file of no supported format is refused with what it looks like") {
  const auto fault_of = [](std::string_view content) {
    const File file(content.begin(), content.end());
    return message_of<BadData>([&] { ImageDecoder().codec_for(file); });
  };
  CHECK(fault_of("") == "the file is empty");
  CHECK(fault_of("8BPS") ==
        "the file looks like a Photoshop image, and only JPEG, PNG, WebP, BMP, PBM/PGM/PPM, TIFF, "
        "GIF "
        "and AVIF are supported");
  CHECK_THAT(fault_of("\n<!DOCTYPE html><title>404"), ContainsSubstring("an HTML page"));
  CHECK_THAT(fault_of("RIFF1234WAVEfmt "), ContainsSubstring("WAV audio"));
  CHECK_THAT(fault_of("Not found\n"), ContainsSubstring("text"));
  CHECK_THAT(fault_of("\xff\x01"), ContainsSubstring("ff 01"));
}

}  // namespace
}  // namespace test
