// The stages of the GPU's PNG decoder, run on the CPU, and the workers' decoder, against libpng.

#include "base/system/faults.hpp"
#include "gpu_collate/png/filters.hpp"
#include "tests/data/codecs/pictures.hpp"
#include "tests/gpu_collate/emulated_png.hpp"
#include "tests/gpu_collate/png_fixtures.hpp"
#include "tests/support/catch.hpp"

namespace test {
namespace {

using stoker::Rect;

std::optional<File> rgb_by_gpu(const File& file, Rect window) {
  const auto packed = pack_png(file, window);
  return packed ? rgb_by_stages(*packed) : std::nullopt;
}

void require_pixels_of_libpng(const PngFixture& fixture, Rect window) {
  CAPTURE(fixture.extent.width, fixture.extent.height, fixture.pixel.colour_type,
          fixture.pixel.bits, fixture.texture, fixture.deflater, window.x.begin, window.y.end);
  static stoker::ImageDecoder decoder;
  const File file = make_png(fixture);
  const File expected = rgb_by_libpng(file, window).value();
  REQUIRE((rgb_by_gpu(file, window) == expected));
  REQUIRE((decode(decoder, file, {.window = window}).pixels == expected));
}

TEST_CASE("PNGs of every kind of pixel and every small size have libpng's pixels") {
  for (const PngPixel pixel : kPngPixels) {
    for (int side = 1; side <= 9; ++side) {
      for (const stoker::Extent extent : {stoker::Extent{side, side}, {4 * side - 3, 10 - side}}) {
        require_pixels_of_libpng({extent, pixel, Texture::noise}, Rect::whole(extent));
      }
    }
  }
}

TEST_CASE("any window of a PNG has libpng's pixels") {
  std::mt19937 random(1);
  for (int i = 0; i < 300; ++i) {
    const PngFixture fixture = random_png(random, 70);
    require_pixels_of_libpng(fixture, random_window(fixture.extent, random));
  }
}

TEST_CASE("deflate streams of many blocks and segments are inflated as zlib does") {
  for (int deflater = 0; deflater < kDeflaters; ++deflater) {
    for (const Texture texture :
         {Texture::noise, Texture::photo, Texture::flat, Texture::patches}) {
      const stoker::Extent extent{201, texture == Texture::patches ? 530 : 190};
      PngFixture fixture{extent, {2, 8}, texture, static_cast<Deflater>(deflater)};
      require_pixels_of_libpng(fixture, Rect::whole(extent));
      fixture.flush_bytes = 20'000;
      require_pixels_of_libpng(fixture, {{50, 150}, {20, 150}});
    }
  }
}

TEST_CASE("PNGs wider and higher than a team are unfiltered, up to the longest side") {
  for (const stoker::Extent extent : {stoker::Extent{2100, 520}, {8192, 2}, {3, 8192}}) {
    require_pixels_of_libpng({extent, {0, 8}, Texture::patches, Deflater::opencv},
                             Rect::whole(extent));
  }
  CHECK(!pack_png(make_png({{8193, 1}}), {{0, 1}, {0, 1}}));
  CHECK(!pack_png(encode_png(noise({9, 9}, 3), 8, /*interlaced=*/true), {{0, 1}, {0, 1}}));
}

TEST_CASE("a stream of very many tiny blocks is left to a worker") {
  const PngFixture fixture{.extent = {60, 60}, .flush_bytes = 20};
  const auto packed = pack_png(make_png(fixture), Rect::whole(fixture.extent));
  CHECK(!rgb_by_stages(packed.value()));
}

TEST_CASE("Paeth's filter on the four bytes of a word is that of the standard") {
  const auto standard = [](int a, int b, int c) {
    const auto off = [&](int value) { return std::abs(a + b - c - value); };
    return off(a) <= off(b) && off(a) <= off(c) ? a : off(b) <= off(c) ? b : c;
  };
  std::mt19937 random(1);
  int wrong = 0;
  for (int i = 0; i < 100'000; ++i) {
    // Ties are rare unless the bytes are close.
    const auto word = [&] { return static_cast<std::uint32_t>(random()) & 0xff838787U; };
    const std::uint32_t a = word();
    const std::uint32_t b = word();
    const std::uint32_t c = word();
    for (unsigned shift = 0; shift < 32; shift += 8) {
      const auto byte = [&](std::uint32_t of) { return static_cast<int>((of >> shift) % 256); };
      if (byte(stoker::gpu::png::paeth(a, b, c)) != standard(byte(a), byte(b), byte(c))) ++wrong;
    }
  }
  CHECK(wrong == 0);
}

TEST_CASE("the stages take a damaged PNG only if libpng gives those pixels and no warning") {
  const char* const asked = std::getenv("STOKER_PNG_MUTATIONS");
  const int count = asked == nullptr ? 1000 : std::stoi(asked);
  std::mt19937 random(3);
  stoker::ImageDecoder decoder;
  int taken = 0;
  for (int i = 0; i < count; ++i) {
    CAPTURE(i);
    const PngFixture fixture = random_png(random, i % 100 == 0 ? 250 : 40);
    File file = make_png(fixture);
    damage_png(file, random);
    stoker::Extent extent;
    try {
      extent = decoder.codec_for(file).open(file, {.image_pixels = 1 << 20});
    } catch (const stoker::BadData&) {
      continue;
    }
    const Rect window = i % 2 == 0 ? Rect::whole(extent) : random_window(extent, random);
    const auto pixels = rgb_by_gpu(file, window);
    if (!pixels) continue;
    ++taken;
    REQUIRE((pixels == rgb_by_libpng(file, window)));
    const Picture by_worker = decode(decoder, file, {.window = window});
    REQUIRE((pixels == by_worker.pixels));
    REQUIRE(by_worker.damage.empty());
  }
  CHECK(taken > count / 10);
  CHECK(taken < count / 2);
}

}  // namespace
}  // namespace test
