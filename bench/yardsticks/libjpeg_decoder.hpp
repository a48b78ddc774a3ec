#pragma once

// jpeglib.h needs FILE and size_t declared first.
#include <csetjmp>
#include <cstdio>
// clang-format off
#include <jpeglib.h>
// clang-format on

#include <random>
#include <vector>

#include "bench/yardsticks/image_files.hpp"

namespace stoker::yardstick {

// Decodes a random crop window of each file to RGB, and as little else as libjpeg-turbo allows.
class LibjpegDecoder {
 public:
  explicit LibjpegDecoder(unsigned seed);
  LibjpegDecoder(const LibjpegDecoder&) = delete;
  LibjpegDecoder& operator=(const LibjpegDecoder&) = delete;
  ~LibjpegDecoder();

  // False if libjpeg can't turn the file into RGB. The decoder stays usable.
  bool decode_crop(ByteView file);

 private:
  // An error leaves this by longjmp, so it must have no local with a destructor.
  void decode_or_jump(ByteView file);

  jpeg_decompress_struct decompress_{};
  jpeg_error_mgr errors_{};
  std::jmp_buf on_error_{};
  std::mt19937 random_;
  Bytes pixels_;
  std::vector<JSAMPROW> rows_;
};

}  // namespace stoker::yardstick
