// JPEG, with its EXIF and XMP segments.

#include "tests/fuzz/images.hpp"

using namespace std::string_literals;

std::vector<std::string> fuzz::seeds() {
  using test::Scans;
  constexpr stoker::Extent kExtent{35, 19};
  const std::vector<test::JpegRecipe> recipes{
      {.extent = kExtent, .channels = 1},
      {.extent = kExtent, .channels = 4},
      {.extent = kExtent, .sampling = {2, 2}, .restart_interval = 2},
      {.extent = kExtent, .sampling = {2, 1}, .scans = Scans::progressive},
      {.extent = kExtent, .sampling = {4, 1}, .scans = Scans::one_per_component},
      {.extent = kExtent, .arithmetic = true}};
  std::vector<std::string> files;
  files.reserve(recipes.size() + 2);
  for (const test::JpegRecipe& recipe : recipes) files.push_back(text_of(encode_jpeg(recipe)));
  for (const std::string& data :
       {"Exif\0\0"s + exif_block(6), "http://ns.adobe.com/xap/1.0/\0<tiff:Orientation>3<"s}) {
    files.push_back("\xff\xd8\xff\xe1\0"s + little(2 + data.size(), 1) + data + files[2].substr(2));
  }
  return files;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  fuzz::decode_image(stoker::kinds::kJpeg, {data, size});
  return 0;
}
