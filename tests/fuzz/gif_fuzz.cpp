#include "tests/fuzz/images.hpp"

using namespace std::string_literals;

namespace {

using fuzz::little;

/// 11 x 9 pixels. With indices of 7 bits, each code is one byte.
std::string frame(unsigned left, unsigned flags, const std::string& palette) {
  std::string codes = "\x80";
  for (const char byte : fuzz::noise_bytes(99)) codes += static_cast<char>(byte & 7);
  codes += '\x81';
  return "," + little(left, 2) + little(1, 2) + little(11, 2) + little(9, 2) + little(flags, 1) +
         palette + "\x07" + little(codes.size(), 1) + codes + '\0';
}

}  // namespace

std::vector<std::string> fuzz::seeds() {
  const std::string palette = noise_bytes(24);
  const std::string screen = "GIF89a" + little(14, 2) + little(12, 2) + little(0x82, 3) + palette;
  const std::string transparent = "!\xf9\x04\x01\0\0\x05\0"s;
  return {screen + frame(0, 0, "") + ";", screen + frame(2, 0x40, ""),
          screen + transparent + frame(9, 0x82, palette) + frame(0, 0, "") + ";"};
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  fuzz::decode_image(stoker::kinds::kGif, {data, size});
  return 0;
}
