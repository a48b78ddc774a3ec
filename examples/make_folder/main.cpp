// Draws a small image folder to try Stoker on: 600 JPEGs of shapes, in 8 classes.
//
//     stoker-example-make-folder DIR

#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <future>
#include <memory>
#include <string>
#include <system_error>
#include <vector>

// It needs <cstdio> first.
#include <jpeglib.h>

#include "scene.hpp"
#include "shapes.hpp"

namespace fs = std::filesystem;

namespace {

constexpr unsigned kImagesInClass = 75;
constexpr int kQuality = 90;

/// libjpeg's default handler prints an error and exits, which is all that this program would do.
void save_jpeg(Image image, const fs::path& file) {
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> out(std::fopen(file.c_str(), "wb"),
                                                            std::fclose);
  if (!out) throw std::system_error(errno, std::generic_category(), file.string());
  jpeg_error_mgr errors{};
  jpeg_compress_struct jpeg{};
  jpeg.err = jpeg_std_error(&errors);
  jpeg_create_compress(&jpeg);
  jpeg_stdio_dest(&jpeg, out.get());
  jpeg.image_width = image.width;
  jpeg.image_height = image.height;
  jpeg.input_components = 3;
  jpeg.in_color_space = JCS_RGB;
  jpeg_set_defaults(&jpeg);
  jpeg_set_quality(&jpeg, kQuality, TRUE);
  jpeg_start_compress(&jpeg, TRUE);
  while (jpeg.next_scanline < jpeg.image_height) {
    JSAMPROW row = &image.values[std::size_t{jpeg.next_scanline} * image.width * 3];
    jpeg_write_scanlines(&jpeg, &row, 1);
  }
  jpeg_finish_compress(&jpeg);
  jpeg_destroy_compress(&jpeg);
}

void make_class(const fs::path& root, const Shape& shape, unsigned first) {
  const fs::path folder = root / shape.name;
  fs::create_directories(folder);
  for (unsigned number = first; number < first + kImagesInClass; ++number) {
    save_jpeg(paint_scene(shape, number), folder / (std::to_string(number) + ".jpg"));
  }
}

void make_folder(const fs::path& root) {
  fs::create_directories(root);
  std::vector<std::future<void>> classes;
  unsigned images = 0;
  for (const Shape& shape : shapes()) {
    classes.push_back(std::async(std::launch::async, make_class, root, shape, images));
    images += kImagesInClass;
  }
  for (std::future<void>& made : classes) made.get();
  std::printf("Drew %u JPEGs in %zu classes in %s\n", images, classes.size(), root.c_str());
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2 || argv[1][0] == '-') {
    std::fputs("usage: stoker-example-make-folder DIR\n", stderr);
    return 2;
  }
  try {
    make_folder(argv[1]);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "error: %s\n", error.what());
    return 1;
  }
}
