#include "tests/fuzz/images.hpp"

std::vector<std::string> fuzz::seeds() {
  return {"P1 3 2 010 1 1 0",
          "P2\n# comment\n2 2\n1000\n0 999 # more\n1000 5\n",
          "P3 1 2 15 1 2 3 13 14 15",
          "P4 11 2\n" + noise_bytes(4),
          "P5 3 2 255\n" + noise_bytes(6),
          "P5 3 2 65535\n" + noise_bytes(12),
          "P6 3 2 100\n" + noise_bytes(18),
          "P6 3 2 4095\n" + noise_bytes(36)};
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  fuzz::decode_image(stoker::kinds::kPnm, {data, size});
  return 0;
}
