// The CPU time that a worker's PNG decoder takes, beside libpng's for the same files. Each decodes
// whole pictures to RGB, and then random crops, for which libpng stops at the crop's last row. They
// take turns file by file, and their pixels must be equal.

#include <fmt/core.h>
#include <png.h>

#include <cstring>
#include <ctime>
#include <stdexcept>

#include "bench/yardsticks/command_line.hpp"
#include "bench/yardsticks/crop_window.hpp"
#include "bench/yardsticks/image_files.hpp"
#include "data/codecs/image/image_decoder.hpp"

namespace {

namespace yardstick = stoker::yardstick;
using stoker::ImageView;

double thread_seconds() {
  timespec now{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return static_cast<double>(now.tv_sec) + (static_cast<double>(now.tv_nsec) / 1e9);
}

/// With libpng's default handler, a bad file ends the program.
void decode_with_libpng(stoker::Bytes file, const ImageView& out, stoker::Buffer& rows) {
  png_structp png = png_create_read_struct(PNG_LIBPNG_VER_STRING, nullptr, nullptr, nullptr);
  png_infop info = png_create_info_struct(png);
  png_set_read_fn(png, &file, [](png_structp reader, png_bytep to, std::size_t size) {
    auto& unread = *static_cast<stoker::Bytes*>(png_get_io_ptr(reader));
    if (size > unread.size()) png_error(reader, "the file is cut short");
    std::memcpy(to, unread.data(), size);
    unread = unread.subspan(size);
  });
  png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_NEVER, nullptr, -1);
  png_read_info(png, info);
  png_set_expand(png);
  png_set_strip_16(png);
  png_set_strip_alpha(png);
  png_set_gray_to_rgb(png);
  png_read_update_info(png, info);
  std::uint8_t* const row = rows.take(png_get_rowbytes(png, info)).data();
  const auto [across, down] = out.rect;
  for (int y = 0; y < down.end; ++y) {
    png_read_row(png, down.contains(y) ? row : nullptr, nullptr);
    if (!down.contains(y)) continue;
    std::memcpy(out.at(across.begin, y), row + (std::ptrdiff_t{3} * across.begin), out.pitch());
  }
  png_destroy_read_struct(&png, &info, nullptr);
}

bool is_interlaced_or_no_png(stoker::Bytes file) {
  constexpr std::size_t kInterlacing = 28;
  return file.size() <= kInterlacing || png_sig_cmp(file.data(), 0, 8) != 0 ||
         file[kInterlacing] != 0;
}

void measure(const std::vector<std::string>& paths, bool crops) {
  yardstick::FileReader reader;
  stoker::ImageDecoder decoder;
  stoker::Buffer rows;
  std::mt19937 random(1);
  double libpng = 0;
  double worker = 0;
  int count = 0;
  for (const std::string& path : paths) {
    const stoker::Bytes file = reader.read(path);
    if (is_interlaced_or_no_png(file)) continue;
    const stoker::Extent size = decoder.codec_for(file).open(file, {});
    const auto [left, top, width, height] =
        crops ? yardstick::draw_crop_window(size.width, size.height, random)
              : yardstick::Window{0, 0, size.width, size.height};
    const stoker::Rect window{{left, left + width}, {top, top + height}};
    yardstick::Bytes expected(ImageView{nullptr, window, 3}.bytes());
    yardstick::Bytes found(expected.size());

    const double start = thread_seconds();
    stoker::ImageCodec& codec = decoder.codec_for(file);
    codec.open(file, {});
    codec.decode({found.data(), window, 3});
    const double middle = thread_seconds();
    decode_with_libpng(file, {expected.data(), window, 3}, rows);
    libpng += thread_seconds() - middle;
    worker += middle - start;
    ++count;
    if (found != expected) throw std::runtime_error(path + ": the pixels differ");
  }
  if (count == 0) throw std::runtime_error("found no PNG that is not interlaced");
  yardstick::print_result(fmt::format(
      R"({{"window":"{}","files":{},"libpng_ms":{:.3f},"stoker_ms":{:.3f},"ratio":{:.2f}}})",
      crops ? "crop" : "whole", count, 1e3 * libpng / count, 1e3 * worker / count,
      libpng / worker));
}

void run(const yardstick::Arguments& arguments) {
  std::vector<std::string> paths = yardstick::list_shuffled(arguments[0]);
  paths.resize(std::min<std::size_t>(paths.size(), 500));
  for (const bool crops : {false, true}) measure(paths, crops);
}

}  // namespace

int main(int argc, char** argv) {
  return yardstick::run_program(
      {.usage = "stoker-png-speed FOLDER", .required_arguments = 1, .run = run}, argc, argv);
}
