// The GPU's JPEG decoders, run on the CPU. A file that they accept must have libjpeg's pixels; and
// whatever is in a packed image whose frame is well formed, they must stay inside their memory.

#include "base/system/faults.hpp"
#include "data/codecs/image/image_decoder.hpp"
#include "gpu_collate/jpeg/decoder.hpp"
#include "tests/fuzz/fuzz.hpp"
#include "tests/gpu_collate/emulated_jpeg.hpp"
#include "tests/gpu_collate/jpeg_fixtures.cpp"  // NOLINT(bugprone-suspicious-include): a target is one file.

namespace {

constexpr std::int64_t kMostPixels = 1 << 16;

void decode_packed(const test::PackedJpeg& packed) {
  if (!packed.is_well_formed()) return;
  const stoker::Extent size = packed.frame<stoker::JpegPicture>().size;
  if (std::int64_t{size.width} * size.height > kMostPixels) return;
  test::decode_like_gpu(packed, packed.bytes.size() % 2 == 0 ? 3 : 1);
}

void decode_file(stoker::Bytes file) {
  static stoker::ImageDecoder decoder;
  stoker::ImageCodec* codec = nullptr;
  stoker::Extent extent;
  try {
    codec = &decoder.codec_for(file);
    extent = codec->open(file, {.image_pixels = kMostPixels});
  } catch (const stoker::BadData&) {
    return;
  }
  const auto part = [](int length, std::size_t dice) {
    const int begin = static_cast<int>(dice % 3) * length / 4;
    return stoker::Interval{begin, length - (static_cast<int>(dice / 3 % 2) * length / 4)};
  };
  const stoker::Rect window{part(extent.width, file.size()), part(extent.height, file.size() / 6)};
  const bool strict = file.size() / 36 % 2 == 0;
  const auto packed = test::pack_jpeg(file, {window, strict});
  if (!packed) return;
  fuzz::require(packed->is_well_formed(), "a packed frame is sound");

  stoker::ImageView image{nullptr, codec->widen(window), 3};
  std::vector<std::uint8_t> expected(image.bytes());
  image.data = expected.data();
  codec->decode(image);  // It may not throw, since the packer took the file.
  const auto pixels = test::decode_like_gpu(*packed, 3);
  if (!pixels) return;
  fuzz::require(!strict || codec->damage().empty(), "with strict, damage is rejected");
  const std::uint8_t* row = pixels->data();
  for (int y = window.y.begin; y < window.y.end; ++y, row += 3 * window.x.size()) {
    fuzz::require(std::equal(image.at(window.x.begin, y), image.at(window.x.end, y), row),
                  "the pixels are libjpeg's");
  }
}

}  // namespace

std::vector<std::string> fuzz::seeds() {
  std::mt19937 random(1);
  std::vector<std::string> seeds;
  for (int i = 0; i < 30; ++i) {
    const test::Fixture fixture = test::random_fixture(random, 40, /*progressive=*/i % 2 == 0);
    const auto file = test::encode(fixture);
    const auto packed = test::pack_jpeg(file, {stoker::Rect::whole(fixture.extent)}).value().bytes;
    seeds.emplace_back(file.begin(), file.end());
    seeds.emplace_back(packed.begin(), packed.end());
  }
  return seeds;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  decode_packed({stoker::DeviceDecoder::jpeg, {data, data + size}});
  decode_packed({stoker::DeviceDecoder::progressive_jpeg, {data, data + size}});
  decode_file({data, size});
  return 0;
}
