#include "tests/fuzz/images.hpp"

#include <numeric>

#include "base/system/faults.hpp"
#include "data/codecs/image/strict.hpp"

namespace fuzz {
namespace {

using namespace stoker;

/// The window's pixels, or nothing for a bad file.
std::optional<test::File> pixels_of(ImageDecoder& decoder, Bytes file, std::uint8_t filler) {
  std::mt19937 random(std::accumulate(file.begin(), file.end(), 0U));
  try {
    ImageCodec& codec = decoder.codec_for(file, Exif::apply);
    const Extent extent =
        codec.open(file, {.image_pixels = 1 << 16, .jpeg_scans = 30, .sample_bytes = 1 << 20});
    const Rect whole = Rect::whole(extent);
    const Rect needed = random() % 2 == 0 ? whole : test::random_window(extent, random);
    const Rect rect = codec.widen(needed);
    require(rect.x.covers(needed.x) && rect.y.covers(needed.y) && whole.x.covers(rect.x) &&
                whole.y.covers(rect.y),
            "the widened window covers the needed one, inside the picture");

    const bool unchanged = random() % 3 == 0;
    ImageView view{nullptr, rect, random() % 2 == 0 ? 3 : 1};
    if (unchanged) view.channels = codec.unchanged_type().bytes();
    test::File pixels(view.bytes(), filler);
    view.data = pixels.data();
    if (unchanged) {
      codec.decode_unchanged(view);
    } else {
      codec.decode(view);
    }
    return pixels;
  } catch (const BadData&) {
    return std::nullopt;
  }
}

}  // namespace

void decode_image(const ImageFormat& format, Bytes file) {
  if (!format.recognises(stoker::text_of(file))) return;
  static ImageDecoder used;
  ImageDecoder fresh;
  require(pixels_of(used, file, 0) == pixels_of(fresh, file, 255),
          "the result depends on the file alone");
  try {
    require_same_as_pillow(file);
  } catch (const BadData&) {  // NOLINT(bugprone-empty-catch): only a crash or a hang is a finding
  }
}

std::string little(std::uint64_t number, std::size_t size) {
  std::string bytes;
  for (; bytes.size() < size; number >>= 8U) bytes += static_cast<char>(number);
  return bytes;
}

std::string noise_bytes(std::size_t size) {
  return text_of(test::noise({static_cast<int>(size), 1}, 1).pixels);
}

std::string exif_block(unsigned orientation) {
  return "II" + little(42, 2) + little(8, 4) + little(1, 2) + little(274, 2) + little(3, 2) +
         little(1, 4) + little(orientation, 8);
}

}  // namespace fuzz
