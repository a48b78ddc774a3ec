#include "tests/data/codecs/pictures.hpp"

#include <png.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>
#include <stdexcept>

// After <cstdio>, which it needs but does not include.
#include <jpeglib.h>

namespace test {
namespace {

using stoker::Rect;

std::size_t offset(const Picture& picture, int x, int y) {
  const int pixel = ((y - picture.rect.y.begin) * picture.rect.x.size()) + x - picture.rect.x.begin;
  return static_cast<std::size_t>(pixel) * static_cast<std::size_t>(picture.channels);
}

std::vector<jpeg_scan_info> scan_per_component(int components, int last_coefficient) {
  std::vector<jpeg_scan_info> script(static_cast<std::size_t>(components));
  int component = 0;
  for (jpeg_scan_info& scan : script) scan = {1, {component++}, 0, last_coefficient, 0, 0};
  return script;
}

}  // namespace

std::vector<std::uint8_t> Picture::cut(Rect window) const {
  std::vector<std::uint8_t> part;
  for (int y = window.y.begin; y < window.y.end; ++y) {
    part.insert(part.end(), pixels.data() + offset(*this, window.x.begin, y),
                pixels.data() + offset(*this, window.x.end, y));
  }
  return part;
}

Picture noise(stoker::Extent extent, int channels) {
  Picture picture{Rect::whole(extent), channels, {}};
  picture.pixels.resize(offset(picture, 0, extent.height));
  std::mt19937 random(picture.pixels.size());
  std::ranges::generate(picture.pixels, [&] { return static_cast<std::uint8_t>(random()); });
  return picture;
}

Rect random_window(stoker::Extent extent, std::mt19937& random) {
  const auto interval = [&](int length) {
    const int begin = std::uniform_int_distribution(0, length - 1)(random);
    // The narrowest windows are the likeliest to go wrong.
    const int most = random() % 3 == 0 ? std::min(begin + 3, length) : length;
    return stoker::Interval{begin, std::uniform_int_distribution(begin + 1, most)(random)};
  };
  return {interval(extent.width), interval(extent.height)};
}

File encode_jpeg(const JpegRecipe& recipe) {
  jpeg_compress_struct state{};
  jpeg_error_mgr errors{};
  state.err = jpeg_std_error(&errors);
  jpeg_create_compress(&state);
  unsigned char* bytes = nullptr;
  unsigned long size = 0;
  jpeg_mem_dest(&state, &bytes, &size);
  state.image_width = static_cast<JDIMENSION>(recipe.extent.width);
  state.image_height = static_cast<JDIMENSION>(recipe.extent.height);
  state.input_components = recipe.channels;
  state.in_color_space = std::array{JCS_GRAYSCALE, JCS_UNKNOWN, JCS_RGB, JCS_CMYK}.at(
      static_cast<std::size_t>(recipe.channels - 1));
  jpeg_set_defaults(&state);
  state.comp_info[0].h_samp_factor = recipe.sampling.width;
  state.comp_info[0].v_samp_factor = recipe.sampling.height;
  state.restart_interval = recipe.restart_interval;
  state.arith_code = recipe.arithmetic ? TRUE : FALSE;
  state.optimize_coding = recipe.optimized ? TRUE : FALSE;
  const auto script = scan_per_component(recipe.channels, recipe.scans == Scans::dc_only ? 0 : 63);
  if (recipe.scans == Scans::progressive) {
    jpeg_simple_progression(&state);
  } else if (recipe.scans != Scans::one) {
    state.scan_info = script.data();
    state.num_scans = recipe.channels;
  }

  Picture picture = noise(recipe.extent, recipe.channels);
  jpeg_start_compress(&state, TRUE);
  for (int y = 0; y < recipe.extent.height; ++y) {
    JSAMPROW row = &picture.pixels[offset(picture, 0, y)];
    jpeg_write_scanlines(&state, &row, 1);
  }
  jpeg_finish_compress(&state);
  jpeg_destroy_compress(&state);
  File file(bytes, bytes + size);
  std::free(bytes);
  return file;
}

Picture decode_with_libjpeg(const File& file) {
  jpeg_decompress_struct state{};
  jpeg_error_mgr errors{};
  state.err = jpeg_std_error(&errors);
  errors.output_message = [](j_common_ptr /*state*/) {};
  jpeg_create_decompress(&state);
  jpeg_mem_src(&state, file.data(), file.size());
  jpeg_read_header(&state, TRUE);
  state.out_color_space = JCS_RGB;
  jpeg_start_decompress(&state);
  Picture picture =
      noise({static_cast<int>(state.output_width), static_cast<int>(state.output_height)}, 3);
  for (int y = 0; y < picture.rect.y.end; ++y) {
    JSAMPROW row = &picture.pixels[offset(picture, 0, y)];
    jpeg_read_scanlines(&state, &row, 1);
  }
  jpeg_destroy_decompress(&state);
  return picture;
}

File encode_png(const Picture& picture, int bits, bool interlaced) {
  File samples;
  for (const std::uint8_t value : picture.pixels) {
    samples.push_back(value);
    if (bits == 16) samples.push_back(static_cast<std::uint8_t>(~value));
  }
  std::vector<png_bytep> rows;
  for (int y = picture.rect.y.begin; y < picture.rect.y.end; ++y) {
    rows.push_back(&samples[offset(picture, 0, y) * (bits == 16 ? 2 : 1)]);
  }
  constexpr std::array kTypes{PNG_COLOR_TYPE_GRAY, PNG_COLOR_TYPE_GRAY_ALPHA, PNG_COLOR_TYPE_RGB,
                              PNG_COLOR_TYPE_RGB_ALPHA};
  File file;
  png_structp png = png_create_write_struct(PNG_LIBPNG_VER_STRING, nullptr, nullptr, nullptr);
  png_infop info = png_create_info_struct(png);
  const auto append = [](png_structp writer, png_bytep bytes, std::size_t size) {
    File& out = *static_cast<File*>(png_get_io_ptr(writer));
    out.insert(out.end(), bytes, bytes + size);
  };
  png_set_write_fn(png, &file, append, [](png_structp /*writer*/) {});
  png_set_IHDR(png, info, static_cast<png_uint_32>(picture.rect.x.end),
               static_cast<png_uint_32>(picture.rect.y.end), bits,
               kTypes.at(static_cast<std::size_t>(picture.channels - 1)),
               interlaced ? PNG_INTERLACE_ADAM7 : PNG_INTERLACE_NONE, PNG_COMPRESSION_TYPE_DEFAULT,
               PNG_FILTER_TYPE_DEFAULT);
  png_set_gAMA(png, info, 0.3);
  png_set_rows(png, info, rows.data());
  png_write_png(png, info, PNG_TRANSFORM_IDENTITY, nullptr);
  png_destroy_write_struct(&png, &info);
  return file;
}

Picture decode(stoker::ImageDecoder& decoder, const File& file, const Request& request) {
  stoker::ImageCodec& codec = decoder.codec_for(file);
  const Rect whole = Rect::whole(codec.open(file, request.limits));
  const Rect needed = request.window.value_or(whole);
  const Rect rect = codec.widen(needed);
  if (!rect.x.covers(needed.x) || !rect.y.covers(needed.y) || !whole.x.covers(rect.x) ||
      !whole.y.covers(rect.y)) {
    throw std::logic_error("the widened window is wrong");
  }

  // A sanitizer cannot see into libjpeg's vector code, but a fence can.
  constexpr int kFence = 64;
  stoker::ImageView view{nullptr, rect, request.channels};
  File fenced(kFence + view.bytes() + kFence, request.filler);
  view.data = &fenced[kFence];
  codec.decode(view);
  const auto untouched = [&](std::uint8_t byte) { return byte == request.filler; };
  if (!std::all_of(fenced.begin(), fenced.begin() + kFence, untouched) ||
      !std::all_of(fenced.end() - kFence, fenced.end(), untouched)) {
    throw std::logic_error("the codec wrote outside its window");
  }
  return {rect, request.channels, File(view.data, view.data + view.bytes()), codec.damage()};
}

}  // namespace test
