#include "tests/fuzz/images.hpp"

using namespace std::string_literals;

std::vector<std::string> fuzz::seeds() {
  const auto file = [](const std::string& header, const std::string& pixels) {
    return "BM" + little(0, 8) + little(14 + header.size(), 4) + header + pixels;
  };
  const auto header = [](unsigned size, unsigned bits, unsigned coding, int height = 3) {
    return little(size, 4) + little(7, 4) + little(static_cast<unsigned>(height), 4) +
           little(1, 2) + little(bits, 2) + little(coding, 16) + little(bits <= 8 ? 2 : 0, 8);
  };
  const std::string palette = noise_bytes(8);
  const std::string pixels = noise_bytes(84);
  const std::string runs = "\x03\x01\0\x04\x01\0\x01\0\0\0\0\x02\x02\x01\x05\x10\0\x01"s;
  const std::string masks = little(0xf800, 4) + little(0x7e0, 4) + little(0x1f, 4);
  std::vector<std::string> files{
      file(header(40, 8, 1) + palette, runs), file(header(40, 4, 2) + palette, runs),
      file(header(40, 16, 3) + masks, pixels),
      file(header(56, 32, 3, -3) + masks + little(0xffc00000, 4), pixels),
      file(little(12, 4) + little(7, 2) + little(3, 2) + little(1, 2) + little(24, 2), pixels)};
  for (const unsigned bits : {1U, 4U, 8U, 16U, 24U, 32U}) {
    files.push_back(file(header(40, bits, 0) + palette, pixels));
  }
  return files;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  fuzz::decode_image(stoker::kinds::kBmp, {data, size});
  return 0;
}
