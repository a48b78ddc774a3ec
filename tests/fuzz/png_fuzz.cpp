// PNG, with the chunks that may hold its orientation.

#include <zlib.h>

#include <algorithm>

#include "tests/fuzz/images.hpp"

using namespace std::string_literals;

namespace {

std::string big(std::uint64_t number) {
  std::string bytes = fuzz::little(number, 4);
  std::ranges::reverse(bytes);
  return bytes;
}

std::string chunk(const std::string& type, const std::string& data) {
  return big(data.size()) + type + data + big(0);
}

std::string deflated(const std::string& text) {
  uLongf size = compressBound(text.size());
  std::string packed(size, '\0');
  compress(reinterpret_cast<Bytef*>(packed.data()), &size,
           reinterpret_cast<const Bytef*>(text.data()), text.size());
  return packed.substr(0, size);
}

/// Without this, nearly every change to a header would stop at its checksum.
void mend_checksums(test::File& file) {
  for (std::uint64_t at = 8; at + 12 <= file.size();) {
    const std::uint64_t size = stoker::number_at(stoker::text_of(file), at, 4, std::endian::big);
    if (at + 12 + size > file.size()) return;
    std::ranges::copy(big(crc32_z(0, &file[at + 4], size + 4)), &file[at + 8 + size]);
    at += 12 + size;
  }
}

}  // namespace

std::vector<std::string> fuzz::seeds() {
  std::vector<std::string> files;
  for (int channels = 1; channels <= 4; ++channels) {
    const test::Picture picture = test::noise({9, 7}, channels);
    files.push_back(text_of(encode_png(picture, 8, channels % 2 == 0)));
    files.push_back(text_of(encode_png(picture, 16, channels % 2 == 1)));
  }
  const std::string start =
      "\x89PNG\r\n\x1a\n" + chunk("IHDR", big(7) + big(2) + "\x02\x03\0\0\0"s) +
      chunk("PLTE", noise_bytes(9)) + chunk("IDAT", deflated("\0\x1b\xe4\x01\x12\x34"s));
  const std::string profile = "\nexif\n22\n49492a000800000001001201\n03000100000006000000\n";
  for (const std::string& metadata :
       {chunk("eXIf", exif_block(5)), chunk("tEXt", "Raw profile type exif\0"s + profile),
        chunk("zTXt", "Raw profile type exif\0\0"s + deflated(profile)),
        chunk("iTXt", "XML:com.adobe.xmp\0\0\0\0\0tiff:Orientation=\"2\""s)}) {
    files.push_back(start + metadata + chunk("IEND", ""));
  }
  return files;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  test::File file(data, data + size);
  mend_checksums(file);
  fuzz::decode_image(stoker::kinds::kPng, file);
  return 0;
}
