// PNG. libpng reads the header. A plain file's pixels are then decoded by the GPU or by
// PlainPngDecoder. libpng decodes the rest and judges whatever those two reject: it inflates rows
// one at a time, down to the window's last. Gamma and transparency are ignored, as Pillow's
// `convert` ignores them.

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <memory>
#include <span>

#include "base/system/faults.hpp"
#include "data/codecs/image/color.hpp"
#include "data/codecs/image/exif.hpp"
#include "data/codecs/image/image_format.hpp"
#include "data/codecs/png/plain_png_decoder.hpp"
#include "data/codecs/png/png_packer.hpp"
#include "data/codecs/png/png_reader.hpp"

namespace stoker {
namespace {

/// The pixels (x + i * x_step, y + j * y_step), which a file stores as one image.
struct Pass {
  int x;
  int y;
  int x_step;
  int y_step;
};

constexpr auto kOnePass = std::to_array<Pass>({{0, 0, 1, 1}});
constexpr auto kAdam7 = std::to_array<Pass>({{0, 0, 8, 8},
                                             {4, 0, 8, 8},
                                             {0, 4, 4, 8},
                                             {2, 0, 4, 4},
                                             {0, 2, 2, 4},
                                             {1, 0, 2, 2},
                                             {0, 1, 1, 2}});

/// Copies the window's part of a pass's row to row `y` of `out`. The row is gray or RGB, unless its
/// pixels are the size of those of `out`.
void place(const std::uint8_t* row, int channels, Pass pass, int y, const ImageView& out) {
  const int skipped = (out.rect.x.begin - pass.x + pass.x_step - 1) / pass.x_step;
  std::ptrdiff_t at = std::ptrdiff_t{skipped} * channels;
  if (pass.x_step == 1 && channels == out.channels) {
    std::memcpy(out.at(out.rect.x.begin, y), row + at, out.pitch());
    return;
  }
  const std::ptrdiff_t next = channels == 3 ? 1 : 0;
  for (int x = pass.x + (skipped * pass.x_step); x < out.rect.x.end; x += pass.x_step) {
    if (channels == out.channels) {
      std::copy_n(row + at, channels, out.at(x, y));
    } else {
      store_color(row[at], row[at + next], row[at + (2 * next)], out.at(x, y), out.channels);
    }
    at += channels;
  }
}

class PngCodec final : public ImageCodec {
 public:
  void set_strict(bool strict) override { plain_decoder_.set_strict(strict); }

  Extent open(Bytes file, const Limits& limits) override {
    constexpr const char* kCut = "the PNG is cut short: it ends before its picture does";
    chunks_ = survey_png(file);
    if (!chunks_.has_end && !chunks_.has_pixels) throw BadData(kCut);
    reader_ = std::make_unique<PngReader>(file);
    reader_->read_header();
    extent_ = checked_extent(png_get_image_width(reader_->png(), reader_->info()),
                             png_get_image_height(reader_->png(), reader_->info()), limits);
    if ((!chunks_.has_end || !chunks_.checksums_match) && !has_whole_png_stream(file, extent_)) {
      throw BadData(chunks_.has_end ? "the PNG is damaged: its pixels fail their checksums" : kCut);
    }
    const bool deep = png_get_bit_depth(reader_->png(), reader_->info()) == 16;
    type_ = {png_get_channels(reader_->png(), reader_->info()),
             deep ? DType::uint16 : DType::uint8};
    plain_ = PlainPng::of(file, chunks_, *reader_);
    return extent_;
  }

  [[nodiscard]] PixelType unchanged_type() const override { return type_; }

  [[nodiscard]] Rect widen(Rect needed) const override { return needed; }

  void decode(const ImageView& out) override {
    if (plain_ && plain_decoder_.decode(*plain_, {out, /*unchanged=*/false})) return;
    png_struct* const png = reader_->png();
    png_info* const info = reader_->info();
    reader_->run([&] {
      png_set_expand(png);
      png_set_strip_16(png);
      png_set_strip_alpha(png);
      png_read_update_info(png, info);
    });
    read(png_get_channels(png, info), out);
  }

  void decode_unchanged(const ImageView& out) override {
    if (plain_ && plain_decoder_.decode(*plain_, {out, /*unchanged=*/true})) return;
    png_struct* const png = reader_->png();
    png_info* const info = reader_->info();
    // Pillow stretches gray of 2 and 4 bits, but keeps a single bit as it is.
    const int bits = png_get_bit_depth(png, info);
    const bool stretch =
        png_get_color_type(png, info) == PNG_COLOR_TYPE_GRAY && bits > 1 && bits < 8;
    reader_->run([&] {
      if (stretch) png_set_expand_gray_1_2_4_to_8(png);
      png_set_packing(png);
      if (std::endian::native == std::endian::little) png_set_swap(png);
      png_read_update_info(png, info);
    });
    read(type_.bytes(), out);
  }

  std::optional<Packing> open_packing(const PackRequest& request) override {
    return plain_ ? packer_.open(*plain_, request) : std::nullopt;
  }

  bool pack(MutableBytes out) override { return plain_ && packer_.pack(*plain_, out); }

  [[nodiscard]] std::string damage() const override {
    return chunks_.checksums_match ? reader_->damage() : "IDAT: CRC error";
  }

 private:
  /// libpng gives pixels of `channels` bytes.
  void read(int channels, const ImageView& out) {
    png_struct* const png = reader_->png();
    png_info* const info = reader_->info();
    std::uint8_t* const row = row_.take(png_get_rowbytes(png, info)).data();
    std::span<const Pass> passes = kOnePass;
    if (png_get_interlace_type(png, info) == PNG_INTERLACE_ADAM7) passes = kAdam7;

    for (const Pass& pass : passes) {
      if (pass.x >= extent_.width) continue;
      const int bottom = &pass == &passes.back() ? out.rect.y.end : extent_.height;
      for (int y = pass.y; y < bottom; y += pass.y_step) {
        const bool wanted = out.rect.y.contains(y);
        reader_->run([&] { png_read_row(png, wanted ? row : nullptr, nullptr); });
        if (wanted) place(row, channels, pass, y, out);
      }
    }
    if (out.rect.y.end == extent_.height && chunks_.has_end) reader_->finish();
  }

  PngChunks chunks_;
  std::unique_ptr<PngReader> reader_;
  Extent extent_;
  PixelType type_;
  Buffer row_;
  std::optional<PlainPng> plain_;
  PlainPngDecoder plain_decoder_;
  PngPacker packer_;
};

}  // namespace

const ImageFormat kinds::kPng{
    .name = "PNG",
    .suffixes = {".png", ".apng"},
    .signature = {0, "\x89PNG"},
    .recognises = [](std::string_view file) { return file.starts_with(kPngSignature); },
    .make = []() -> std::unique_ptr<ImageCodec> { return std::make_unique<PngCodec>(); },
    .library = [] { return fmt::format("libpng {}", png_get_libpng_ver(nullptr)); },
    .orientation = png_orientation,
};

}  // namespace stoker
