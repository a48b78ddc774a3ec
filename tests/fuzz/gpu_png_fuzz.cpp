// The GPU's PNG decoder, run on the CPU. A file that it accepts must have libpng's pixels, and the
// workers'. Whatever is in a packed PNG whose frame is well formed, it must stay inside its memory.

#include "base/system/faults.hpp"
#include "data/codecs/image/image_decoder.hpp"
#include "tests/fuzz/fuzz.hpp"
// NOLINTBEGIN(bugprone-suspicious-include): a target is one file.
#include "tests/gpu_collate/emulated_png.cpp"
#include "tests/gpu_collate/png_fixtures.cpp"
// NOLINTEND(bugprone-suspicious-include)

namespace {

constexpr std::int64_t kMostPixels = 1 << 16;

void decode_packed(const std::vector<std::uint8_t>& packed) {
  if (packed.size() < sizeof(stoker::PngFrame)) return;
  const stoker::PngFrame frame = test::png_frame_of(packed);
  if (well_formed(frame, packed.size()) &&
      std::int64_t{frame.rows.size.width} * frame.rows.size.height <= kMostPixels) {
    test::rgb_by_stages(packed);
  }
}

void decode_file(std::vector<std::uint8_t> file) {
  static stoker::ImageDecoder decoder;
  test::mend_png_crcs(file);
  stoker::ImageCodec* codec = nullptr;
  stoker::Extent extent;
  try {
    codec = &decoder.codec_for(file);
    extent = codec->open(file, {.image_pixels = kMostPixels});
  } catch (const stoker::BadData&) {
    return;
  }
  // Above the last row, no checksum stands between a changed stream and the comparison.
  const stoker::Rect window{{extent.width / 3, extent.width},
                            {0, std::max(1, extent.height - static_cast<int>(file.size() % 4))}};
  const auto packed = test::pack_png(file, window);
  if (!packed) return;
  fuzz::require(well_formed(test::png_frame_of(*packed), packed->size()),
                "a packed frame is sound");
  const auto pixels = test::rgb_by_stages(*packed);
  if (!pixels) return;
  fuzz::require(pixels == test::rgb_by_libpng(file, window), "the pixels are libpng's");
  std::vector<std::uint8_t> by_worker(pixels->size());
  codec->decode({by_worker.data(), window, 3});
  fuzz::require(pixels == by_worker && codec->damage().empty(), "the pixels are a worker's");
}

}  // namespace

std::vector<std::string> fuzz::seeds() {
  std::mt19937 random(1);
  std::vector<std::string> seeds;
  for (int i = 0; i < 24; ++i) {
    const test::PngFixture fixture = test::random_png(random, 24);
    const auto file = test::make_png(fixture);
    const auto packed = test::pack_png(file, stoker::Rect::whole(fixture.extent)).value();
    seeds.emplace_back(file.begin(), file.end());
    seeds.emplace_back(packed.begin(), packed.end());
  }
  return seeds;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  decode_packed({data, data + size});
  decode_file({data, data + size});
  return 0;
}
