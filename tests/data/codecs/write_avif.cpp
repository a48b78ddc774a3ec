// Writes an AVIF of noise to the standard output, for tests/data/codecs/test_avif.py:
//
//   write_avif CHANNELS BITS SAMPLING MATRIX FULL_RANGE

#include <iostream>
#include <string>

#include "tests/data/codecs/avif_pictures.hpp"

int main(int argc, char** argv) {
  if (argc != 6) return 2;
  const auto number = [&](int at) { return std::stoi(argv[at]); };
  const auto file = test::encode_avif({number(1), number(2), number(3), number(4), number(5) != 0});
  std::cout.write(reinterpret_cast<const char*>(file.data()), std::ssize(file));
}
