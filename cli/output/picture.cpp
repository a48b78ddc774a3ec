#include "cli/output/picture.hpp"

#include <fmt/format.h>
#include <png.h>

#include "cli/output/output.hpp"

namespace stoker::cli {

void Picture::save_png(const std::filesystem::path& file) const {
  png_image image{};
  image.version = PNG_IMAGE_VERSION;
  image.width = static_cast<png_uint_32>(width_);
  image.height = static_cast<png_uint_32>(height_);
  image.format = PNG_FORMAT_RGB;
  png_alloc_size_t size = PNG_IMAGE_PNG_SIZE_MAX(image);
  std::vector<std::byte> encoded(size);
  if (png_image_write_to_memory(&image, encoded.data(), &size, 0, values_.data(), 0, nullptr) ==
      0) {
    throw Error(
        fmt::format("cannot encode {}: {}", file.string(), std::string_view(image.message)));
  }
  encoded.resize(size);
  write_file(file, {encoded});
}

}  // namespace stoker::cli
