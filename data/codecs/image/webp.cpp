// WebP, through libwebp. Rows below the window are never decoded. An animation gives its first
// frame, on a transparent black canvas.

#include "data/codecs/image/exif.hpp"
#include "data/codecs/image/image_format.hpp"

#ifdef STOKER_WITH_WEBP
#include <fmt/core.h>
#include <webp/decode.h>
#include <webp/demux.h>

#include <new>

#include "base/system/faults.hpp"
#include "data/codecs/image/row_codec.hpp"
#endif

namespace stoker {

#ifdef STOKER_WITH_WEBP
namespace {

void check(VP8StatusCode status) {
  if (status == VP8_STATUS_OK) return;
  if (status == VP8_STATUS_OUT_OF_MEMORY) throw std::bad_alloc();  // No fault of the file's.
  throw BadData("the WebP cannot be decoded: its coded pixels are damaged");
}

/// Widens one axis of a window for libwebp, which interpolates chroma as if the window's edges were
/// the image's, and starts windows only at even coordinates.
Interval with_margin(Interval needed, Interval frame) {
  const int start = std::max(needed.begin - frame.begin - 2, 0) / 2 * 2;
  return {frame.begin + start, std::min(needed.end + 2, frame.end)};
}

/// Refuses a file whose end an interrupted download left as zeros. Zeros are valid codes, so
/// libwebp would decode them. A flat area at the bottom is coded as zeros too, but then the decoder
/// needs nearly all of them to finish the picture.
void refuse_zeroed_tail(Bytes coded) {
  constexpr std::size_t kSpare = 16;  // More than an encoder writes after the last code.
  if (trailing_zeros(text_of(coded)) < 2 * kSpare) return;
  const std::unique_ptr<WebPIDecoder, void (*)(WebPIDecoder*)> decoder(WebPINewDecoder(nullptr),
                                                                       WebPIDelete);
  if (!decoder) throw std::bad_alloc();
  const auto decode = [&](std::size_t size) {
    const VP8StatusCode status = WebPIUpdate(decoder.get(), coded.data(), size);
    if (status == VP8_STATUS_OUT_OF_MEMORY) throw std::bad_alloc();
    return status;
  };
  if (decode(coded.size() - kSpare) != VP8_STATUS_SUSPENDED ||
      decode(coded.size()) != VP8_STATUS_OK) {
    throw BadData("the WebP is cut short: zeros take the place of the end of its picture");
  }
}

class WebpCodec final : public RowCodec {
 public:
  Extent open(Bytes file, const Limits& limits) override {
    const std::uint64_t size = 8 + number_at(text_of(file), 4, 4);
    if (size > file.size()) {
      throw BadData(fmt::format("the WebP is cut short: it has {} of {} bytes", file.size(), size));
    }
    const WebPData data{file.data(), file.size()};
    const std::unique_ptr<WebPDemuxer, void (*)(WebPDemuxer*)> chunks(WebPDemux(&data),
                                                                      WebPDemuxDelete);
    WebPBitstreamFeatures features;
    WebPIterator frame;
    if (!chunks || WebPGetFeatures(file.data(), file.size(), &features) != VP8_STATUS_OK ||
        WebPDemuxGetFrame(chunks.get(), 1, &frame) == 0) {
      throw BadData("the WebP cannot be decoded: its headers are damaged");
    }
    coded_ = {frame.fragment.bytes, frame.fragment.size};
    frame_ = {{frame.x_offset, frame.x_offset + frame.width},
              {frame.y_offset, frame.y_offset + frame.height}};
    WebPDemuxReleaseIterator(&frame);
    channels_ = features.has_alpha != 0 ? 4 : 3;
    const Extent extent =
        checked_extent(WebPDemuxGetI(chunks.get(), WEBP_FF_CANVAS_WIDTH),
                       WebPDemuxGetI(chunks.get(), WEBP_FF_CANVAS_HEIGHT), limits);
    refuse_zeroed_tail(coded_);
    return extent;
  }

  [[nodiscard]] PixelType unchanged_type() const override { return {channels_}; }

 private:
  void read(RowWriter out) override {
    const Samples samples{Samples::Model::rgb, {out.unchanged() ? channels_ : 3}};
    const Rect rect = out.rect();
    out.fill_around(frame_, samples, 0);
    const Rect shown{overlap(rect.x, frame_.x), overlap(rect.y, frame_.y)};
    if (shown.empty()) return;
    const ImageView window = decode_window(
        {with_margin(shown.x, frame_.x), with_margin(shown.y, frame_.y)}, samples.type.channels);
    for (int y = shown.y.begin; y < shown.y.end; ++y) {
      out.put(samples, window.at(shown.x.begin, y), shown.x, y);
    }
  }

  ImageView decode_window(Rect rect, int channels) {
    ImageView window{nullptr, rect, channels};
    window.data = decoded_.take(window.bytes()).data();
    WebPDecoderConfig config;
    if (WebPInitDecoderConfig(&config) == 0) throw std::logic_error("libwebp's version is wrong");
    config.options.use_cropping = 1;
    config.options.crop_left = rect.x.begin - frame_.x.begin;
    config.options.crop_top = rect.y.begin - frame_.y.begin;
    config.options.crop_width = rect.x.size();
    config.options.crop_height = rect.y.size();
    config.output.colorspace = channels == 4 ? MODE_RGBA : MODE_RGB;
    config.output.is_external_memory = 1;
    config.output.u.RGBA = {window.data, static_cast<int>(window.pitch()), window.bytes()};
    check(WebPDecode(coded_.data(), coded_.size(), &config));
    return window;
  }

  Bytes coded_;
  Rect frame_;  ///< Where the first frame lies on the canvas.
  int channels_ = 3;
  Buffer decoded_;
};

}  // namespace
#endif

const ImageFormat kinds::kWebp{
    .name = "WebP",
    .suffixes = {".webp"},
    .signature = {8, "WEBP"},
    .recognises =
        [](std::string_view file) {
          return file.starts_with("RIFF") && part_of(file, 8, 4) == "WEBP";
        },
#ifdef STOKER_WITH_WEBP
    .make = []() -> std::unique_ptr<ImageCodec> { return std::make_unique<WebpCodec>(); },
    .library =
        [] {
          const int version = WebPGetDecoderVersion();
          return fmt::format("libwebp {}.{}.{}", version >> 16, (version >> 8) & 255,
                             version & 255);
        },
#endif
    .orientation = webp_orientation,
    .package = "libwebp-dev",
};

}  // namespace stoker
