#include "tests/fuzz/images.hpp"

#ifdef STOKER_WITH_WEBP
#include <webp/encode.h>
#endif

namespace {

std::string chunk(const std::string& name, const std::string& data) {
  return name + fuzz::little(data.size(), 4) + data + std::string(data.size() % 2, '\0');
}

/// The chunk of a picture of 21 x 18 pixels.
std::string coded([[maybe_unused]] bool lossless) {
#ifdef STOKER_WITH_WEBP
  const test::File pixels = test::noise({21, 18}, 4).pixels;
  std::uint8_t* file = nullptr;
  const std::size_t size = lossless ? WebPEncodeLosslessRGBA(pixels.data(), 21, 18, 84, &file)
                                    : WebPEncodeRGB(pixels.data(), 21, 18, 84, 30, &file);
  const std::unique_ptr<void, void (*)(void*)> owner(file, WebPFree);
  return std::string(fuzz::as_text(file, size).substr(12));
#else
  return chunk("VP8 ", "");
#endif
}

}  // namespace

std::vector<std::string> fuzz::seeds() {
  const auto size = [](unsigned width, unsigned height) {
    return little(width - 1, 3) + little(height - 1, 3);
  };
  std::vector<std::string> files;
  for (const std::string& picture : {coded(false), coded(true)}) {
    const std::string frame = little(2, 3) + little(1, 3) + size(21, 18) + little(0, 4) + picture;
    for (const std::string& chunks :
         {picture,
          chunk("VP8X", little(0x1c, 4) + size(21, 18)) + picture + chunk("EXIF", exif_block(8)) +
              chunk("XMP ", "<tiff:Orientation>3<"),
          chunk("VP8X", little(0x12, 4) + size(30, 25)) + chunk("ANIM", little(0, 6)) +
              chunk("ANMF", frame)}) {
      files.push_back(chunk("RIFF", "WEBP" + chunks));
    }
  }
  return files;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  fuzz::decode_image(stoker::kinds::kWebp, {data, size});
  return 0;
}
