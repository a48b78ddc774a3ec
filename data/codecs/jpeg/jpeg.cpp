// JPEG, through libjpeg-turbo. Rows below the window are never read; blocks above and beside it
// are entropy-decoded but not transformed.

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <span>
#include <vector>

#include "base/system/faults.hpp"
#include "data/codecs/image/color.hpp"
#include "data/codecs/image/exif.hpp"
#include "data/codecs/image/image_format.hpp"
#include "data/codecs/jpeg/jpeg_decompressor.hpp"
#include "data/codecs/jpeg/jpeg_packer.hpp"
#include "data/codecs/jpeg/jpeg_scans.hpp"

// After <jpeglib.h>, whose types it uses.
#include <jerror.h>

namespace stoker {
namespace {

/// The most rows to ask libjpeg for at once: those of one iMCU in the usual samplings.
constexpr int kStripRows = 16;

/// Whether libjpeg-turbo crops and skips this file exactly in all versions. It does for gray,
/// 4:4:4, 4:2:2, 4:4:0 and 4:2:0, unless lossless; the field Ss then names a predictor.
bool has_exact_windows(const jpeg_decompress_struct& state) {
  const std::span components(state.comp_info, static_cast<std::size_t>(state.num_components));
  const auto is_full = [&](const jpeg_component_info& component) {
    return component.h_samp_factor == state.max_h_samp_factor &&
           component.v_samp_factor == state.max_v_samp_factor;
  };
  const auto is_usual = [&](const jpeg_component_info& component) {
    return is_full(component) || (component.h_samp_factor == 1 && component.v_samp_factor == 1);
  };
  const int most = components.size() == 1 ? 1 : 2;
  const bool lossless = state.progressive_mode == FALSE && state.Ss != 0;
  return !lossless && state.max_h_samp_factor <= most && state.max_v_samp_factor <= most &&
         is_full(components.front()) && std::ranges::all_of(components, is_usual);
}

/// Fills `out` from as many RGB or CMYK pixels.
void convert(const std::uint8_t* in, int in_channels, const ImageView& out) {
  std::uint8_t* const end = out.data + out.bytes();
  for (std::uint8_t* pixel = out.data; pixel != end; pixel += out.channels, in += in_channels) {
    if (in_channels == 4) {
      store_color(light_from_ink(in[0], in[3]), light_from_ink(in[1], in[3]),
                  light_from_ink(in[2], in[3]), pixel, out.channels);
    } else {
      store_color(in[0], in[1], in[2], pixel, out.channels);
    }
  }
}

class JpegCodec final : public ImageCodec {
 public:
  Extent open(Bytes file, const Limits& limits) override {
    jpeg_.open(file);
    const jpeg_decompress_struct& state = jpeg_.state();
    if (state.data_precision != 8) {
      // libjpeg-turbo 2 refuses these by itself.
      jpeg_.run([&] { ERREXIT1(&jpeg_.state(), JERR_BAD_PRECISION, state.data_precision); });
    }
    if (state.jpeg_color_space == JCS_UNKNOWN) {
      throw BadData(fmt::format("the JPEG has {} components, so it is not gray, RGB or CMYK",
                                state.num_components));
    }
    extent_ = checked_extent(state.image_width, state.image_height, limits);
    if (const auto count = scans()) {
      require_scans_within(*count, limits);
    } else {
      ended_ = with_end_marker(file, limits);
      jpeg_.open(ended_);
    }
    return extent_;
  }

  [[nodiscard]] PixelType unchanged_type() const override { return {jpeg_.state().num_components}; }

  [[nodiscard]] Rect widen(Rect needed) const override {
    const jpeg_decompress_struct& state = jpeg_.state();
    if (!has_exact_windows(state)) return Rect::whole(extent_);
    const int imcu = DCTSIZE * state.max_h_samp_factor;
    // libjpeg treats a window's edges as the image's. That changes the chroma that it interpolates
    // there. In an incomplete progressive file, which it smooths, it also changes the two leftmost
    // blocks.
    const int margin = state.max_h_samp_factor > 1 ? 2 : 0;
    const int smoothed = state.progressive_mode == TRUE ? 2 * imcu : 0;
    const int left = std::max(needed.x.begin - margin - smoothed, 0) / imcu * imcu;
    return {{left, std::min(needed.x.end + margin, extent_.width)}, needed.y};
  }

  void decode(const ImageView& out) override {
    const int channels = start(out);
    for (int y = out.rect.y.begin; y < out.rect.y.end; y += kStripRows) {
      const Rect rect{out.rect.x, {y, std::min(y + kStripRows, out.rect.y.end)}};
      const ImageView strip{out.at(rect.x.begin, y), rect, out.channels};
      if (channels == out.channels) {
        read(strip);
      } else {
        ImageView unconverted{nullptr, rect, channels};
        unconverted.data = unconverted_.take(unconverted.bytes()).data();
        read(unconverted);
        convert(unconverted.data, channels, strip);
      }
    }
    if (out.rect.y.end == extent_.height) jpeg_.finish();
  }

  void decode_unchanged(const ImageView& out) override {
    decode(out);
    if (out.channels != 4) return;
    // In Adobe's files 255 is no ink, and in Pillow's CMYK 0 is.
    for (std::uint8_t& ink : std::span(out.data, out.bytes()))
      ink = static_cast<std::uint8_t>(~ink);
  }

  std::optional<Packing> open_packing(const PackRequest& request) override {
    return packer_.open(jpeg_, request);
  }
  bool pack(MutableBytes out) override { return packer_.pack(out); }

  [[nodiscard]] std::string damage() const override { return jpeg_.damage(); }

 private:
  /// How many scans there are, or nothing if no end marker follows the last.
  [[nodiscard]] std::optional<std::int64_t> scans() const {
    const jpeg_decompress_struct& state = jpeg_.state();
    if (state.progressive_mode == TRUE || state.comps_in_scan < state.num_components) {
      return count_scans(jpeg_.unread());
    }
    if (!has_end_marker(jpeg_.unread())) return std::nullopt;
    return 1;
  }

  /// Goes to the top of the window. Returns the channels of the rows that libjpeg will give.
  int start(const ImageView& out) {
    jpeg_decompress_struct& state = jpeg_.state();
    if (state.out_color_space == JCS_GRAYSCALE && out.channels == 3)
      state.out_color_space = JCS_RGB;
    auto left = static_cast<JDIMENSION>(out.rect.x.begin);
    auto width = static_cast<JDIMENSION>(out.rect.x.size());
    const auto top = static_cast<JDIMENSION>(out.rect.y.begin);
    jpeg_.run([&] {
      jpeg_start_decompress(&state);
      if (width != state.output_width) jpeg_crop_scanline(&state, &left, &width);
      if (top != 0) jpeg_skip_scanlines(&state, top);
    });
    if (static_cast<int>(state.output_width) != out.rect.x.size()) {
      throw std::logic_error("a JPEG's window must come from widen()");
    }
    return state.output_components;
  }

  void read(const ImageView& strip) {
    const auto count = static_cast<JDIMENSION>(strip.rect.y.size());
    std::array<JSAMPROW, kStripRows> rows{};
    for (JDIMENSION row = 0; row < count; ++row) rows[row] = strip.data + (row * strip.pitch());
    jpeg_.run([&] {
      // A source in memory never suspends, so every call gives a row or fails.
      for (JDIMENSION done = 0; done < count;) {
        done += jpeg_read_scanlines(&jpeg_.state(), &rows[done], count - done);
      }
    });
  }

  JpegDecompressor jpeg_;
  JpegPacker packer_;
  std::vector<std::uint8_t> ended_;  ///< Read in place of a file that lacks its end marker.
  Extent extent_;
  Buffer unconverted_;
};

}  // namespace

const ImageFormat kinds::kJpeg{
    .name = "JPEG",
    .suffixes = {".jpg", ".jpeg", ".jfif", ".jpe", ".jif", ".mpo"},
    .signature = {0, "\xff\xd8\xff"},
    .recognises = [](std::string_view file) { return file.starts_with("\xff\xd8\xff"); },
    .make = []() -> std::unique_ptr<ImageCodec> { return std::make_unique<JpegCodec>(); },
    .library =
        [] {
          constexpr int kVersion = LIBJPEG_TURBO_VERSION_NUMBER;
          return fmt::format("libjpeg-turbo {}.{}.{}", kVersion / 1'000'000, kVersion / 1000 % 1000,
                             kVersion % 1000);
        },
    .orientation = jpeg_orientation,
};

}  // namespace stoker
