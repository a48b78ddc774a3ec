#include "tests/data/codecs/avif_pictures.hpp"
#include "tests/fuzz/images.hpp"

std::vector<std::string> fuzz::seeds() {
  std::vector<std::string> files{std::string("\0\0\0\x10", 4) + "ftypavif" + little(0, 4)};
  for (const int bits : {8, 10, 12}) {
    for (const int channels : {1, 3, 4}) {
      const test::File file = test::encode_avif({.channels = channels, .bits = bits});
      if (!file.empty()) files.push_back(text_of(file));
    }
  }
  return files;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  fuzz::decode_image(stoker::kinds::kAvif, {data, size});
  return 0;
}
