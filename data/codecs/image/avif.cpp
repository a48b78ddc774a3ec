// AVIF, through libavif, on the calling thread alone. The whole picture is decoded, whatever the
// window. An animation gives its first frame.

#include "data/codecs/image/image_format.hpp"

#ifdef STOKER_WITH_AVIF
#include <avif/avif.h>
#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <new>
#include <utility>

#include "base/system/faults.hpp"
#include "base/tensor/shape.hpp"
#include "data/codecs/image/row_codec.hpp"
#endif

namespace stoker {
namespace {

/// HEIC has the same boxes, so a file of a general brand must also list one of AVIF's.
bool is_avif(std::string_view file) {
  if (part_of(file, 4, 4) != "ftyp") return false;
  std::string_view brands = part_of(part_of(file, 0, number_at(file, 0, 4, std::endian::big)), 8);
  if (!brands.starts_with("mif1") && !brands.starts_with("msf1")) brands = brands.substr(0, 4);
  for (; !brands.empty(); brands = part_of(brands, 4)) {
    if (brands.starts_with("avif") || brands.starts_with("avis")) return true;
  }
  return false;
}

#ifdef STOKER_WITH_AVIF

using AvifDecoder = std::unique_ptr<avifDecoder, void (*)(avifDecoder*)>;
using AvifImage = std::unique_ptr<avifImage, void (*)(avifImage*)>;

void check_avif(avifResult result) {
  if (result == AVIF_RESULT_OK) return;
  if (result == AVIF_RESULT_OUT_OF_MEMORY) throw std::bad_alloc();  // No fault of the file's.
  throw BadData(fmt::format("the AVIF cannot be decoded: {}", avifResultToString(result)));
}

/// Checks that the file is not cut short. libavif would only say that it cannot parse the file, and
/// might not notice if a later frame is missing.
void require_whole_boxes(std::string_view file) {
  for (std::string_view rest = file; rest.size() >= 8;) {
    std::uint64_t size = number_at(rest, 0, 4, std::endian::big);
    if (size == 1) size = number_at(rest, 8, 8, std::endian::big);
    const std::string_view type = rest.substr(4, 4);
    const bool is_needed = type == "ftyp" || type == "meta" || type == "moov" || type == "mdat";
    if (is_needed && size > rest.size()) {
      throw BadData(fmt::format("the AVIF is cut short: its {} box has {} of {} bytes", type,
                                rest.size(), size));
    }
    if (size < 8) return;  // The box reaches to the end of the file.
    rest = part_of(rest, size);
  }
}

/// A decoder that has not yet read anything, and that is as lenient as Pillow's.
AvifDecoder avif_decoder_for(std::string_view file) {
  AvifDecoder decoder(avifDecoderCreate(), avifDecoderDestroy);
  if (!decoder) throw std::bad_alloc();
  decoder->maxThreads = 1;
  decoder->ignoreExif = decoder->ignoreXMP = AVIF_TRUE;
  decoder->strictFlags &= ~avifStrictFlags{AVIF_STRICT_CLAP_VALID | AVIF_STRICT_PIXI_REQUIRED};
  decoder->imageDimensionLimit = 0;  // Only the pipeline's own limits apply.
  check_avif(avifDecoderSetIOMemory(
      decoder.get(), reinterpret_cast<const std::uint8_t*>(file.data()), file.size()));
  return decoder;
}

int avif_orientation(std::string_view file) {
  const AvifDecoder decoder = avif_decoder_for(file);
  if (avifDecoderParse(decoder.get()) != AVIF_RESULT_OK) return 1;
  const avifImage& image = *decoder->image;
  const auto [axis] = image.imir;  // The member's name depends on libavif's version.
  const unsigned turns = (image.transformFlags & AVIF_TRANSFORM_IROT) != 0 ? image.irot.angle : 0;
  const unsigned mirror = (image.transformFlags & AVIF_TRANSFORM_IMIR) != 0 ? 1 + (axis & 1U) : 0;
  // The EXIF orientation for each number of anticlockwise quarter turns, and then for each
  // mirroring: none, top to bottom, left to right.
  constexpr std::array<std::array<int, 3>, 4> kExif{{{1, 4, 2}, {8, 5, 7}, {3, 2, 4}, {6, 7, 5}}};
  return kExif.at(turns % 4).at(mirror);
}

/// Whether libavif leaves this picture's colours to libyuv.
bool has_common_matrix(const avifImage& image) {
  switch (image.matrixCoefficients) {
    case AVIF_MATRIX_COEFFICIENTS_BT709:
    case AVIF_MATRIX_COEFFICIENTS_UNSPECIFIED:
    case AVIF_MATRIX_COEFFICIENTS_BT470BG:
    case AVIF_MATRIX_COEFFICIENTS_BT601:
    case AVIF_MATRIX_COEFFICIENTS_BT2020_NCL: return true;
    default: return false;
  }
}

/// Stores the highest 8 bits of each sample in one of a deep picture's planes, `step` bytes apart.
void narrow_plane(const avifImage& deep, const std::uint8_t* plane, std::size_t pitch, Extent size,
                  std::uint8_t* out, std::size_t step = 1) {
  for (std::size_t y = 0, at = 0; y < to_size(size.height); ++y) {
    for (std::size_t x = 0; x < to_size(size.width); ++x, at += step) {
      std::uint16_t sample = 0;
      std::memcpy(&sample, plane + (y * pitch) + (2 * x), sizeof sample);
      out[at] = static_cast<std::uint8_t>(sample >> (deep.depth - 8));
    }
  }
}

AvifImage narrowed_to_bytes(const avifImage& deep, Extent size) {
  AvifImage image(avifImageCreate(deep.width, deep.height, 8, deep.yuvFormat), avifImageDestroy);
  if (!image) throw std::bad_alloc();
  image->yuvRange = deep.yuvRange;
  image->matrixCoefficients = deep.matrixCoefficients;
  image->alphaPremultiplied = deep.alphaPremultiplied;
  const bool alpha = deep.alphaPlane != nullptr;
  check_avif(avifImageAllocatePlanes(image.get(), alpha ? AVIF_PLANES_ALL : AVIF_PLANES_YUV));
  for (std::size_t plane = 0; plane < 3 && image->yuvPlanes[plane] != nullptr; ++plane) {
    const bool halved = plane > 0 && deep.yuvFormat == AVIF_PIXEL_FORMAT_YUV420;
    const Extent part{static_cast<int>(image->yuvRowBytes[plane]),
                      halved ? (size.height + 1) / 2 : size.height};
    narrow_plane(deep, deep.yuvPlanes[plane], deep.yuvRowBytes[plane], part,
                 image->yuvPlanes[plane]);
  }
  if (alpha) narrow_plane(deep, deep.alphaPlane, deep.alphaRowBytes, size, image->alphaPlane);
  return image;
}

class AvifCodec final : public RowCodec {
 public:
  Extent open(Bytes file, const Limits& limits) override {
    decoder_.reset();
    require_whole_boxes(text_of(file));
    decoder_ = avif_decoder_for(text_of(file));
    check_avif(avifDecoderParse(decoder_.get()));
    const avifImage& image = *decoder_->image;
    extent_ = checked_extent(image.width, image.height, limits);
    // The coded frames state sizes of their own, which the AV1 decoder checks against this.
    decoder_->imageSizeLimit = static_cast<std::uint32_t>(
        std::min<std::int64_t>(limits.image_pixels, decoder_->imageSizeLimit));
    require_coded_end(file);
    const bool gray = image.yuvFormat == AVIF_PIXEL_FORMAT_YUV400;
    channels_ = decoder_->alphaPresent == AVIF_TRUE ? 4 : (gray ? 1 : 3);
    return extent_;
  }

  [[nodiscard]] PixelType unchanged_type() const override { return {channels_}; }

 private:
  /// Refuses a frame whose end is zeros. A whole AV1 frame ends in a set bit, and the decoder might
  /// otherwise turn the zeros into pixels.
  void require_coded_end(Bytes file) const {
    avifExtent coded{};
    check_avif(avifDecoderNthImageMaxExtent(decoder_.get(), 0, &coded));
    if (trailing_zeros(part_of(text_of(file), coded.offset, coded.size)) >= kZeroedTail) {
      throw BadData("the AVIF is cut short: its coded pixels end in zeros");
    }
  }

  void read(RowWriter out) override {
    const ImageView whole = decode_first_frame();
    decoder_.reset();  // It holds several copies of the picture.
    const Rect rect = out.rect();
    const Samples samples{channels_ == 1 ? Samples::Model::gray : Samples::Model::rgb, {channels_}};
    for (int y = rect.y.begin; y < rect.y.end; ++y) {
      std::uint8_t* const row = whole.at(rect.x.begin, y);
      // libavif gives gray as three equal channels.
      for (std::ptrdiff_t x = 0; channels_ == 1 && x < rect.x.size(); ++x) row[x] = row[3 * x];
      out.put(samples, row, rect.x, y);
    }
  }

  ImageView decode_first_frame() {
    check_avif(avifDecoderNextImage(decoder_.get()));
    const avifImage* image = decoder_->image;
    const bool alpha = channels_ == 4;
    if (std::cmp_not_equal(image->width, extent_.width) ||
        std::cmp_not_equal(image->height, extent_.height) ||
        alpha != (image->alphaPlane != nullptr)) {
      throw BadData("the AVIF cannot be decoded: its first frame disagrees with its headers");
    }
    AvifImage narrowed(nullptr, avifImageDestroy);
    if (needs_narrowing(*image)) {
      narrowed = narrowed_to_bytes(*image, extent_);
      image = narrowed.get();
    }
    ImageView whole{nullptr, Rect::whole(extent_), alpha ? 4 : 3};
    whole.data = pixels_.take(whole.bytes()).data();
    avifRGBImage rgb{};
    avifRGBImageSetDefaults(&rgb, image);
    rgb.depth = 8;
    rgb.format = alpha ? AVIF_RGB_FORMAT_RGBA : AVIF_RGB_FORMAT_RGB;
    rgb.pixels = whole.data;
    rgb.rowBytes = static_cast<std::uint32_t>(whole.pitch());
    check_avif(avifImageYUVToRGB(image, &rgb));
    if (alpha && image->depth == 10 && has_common_matrix(*image)) {
      // libavif 0.11 has rounded these, where later versions drop their low bits.
      narrow_plane(*image, image->alphaPlane, image->alphaRowBytes, extent_, whole.data + 3, 4);
    }
    return whole;
  }

  /// Where libyuv cannot convert deep samples, libavif 1.0 and later first drop their low bits,
  /// and so does Pillow. Doing that here gives libavif 0.11 the same pixels.
  [[nodiscard]] bool needs_narrowing(const avifImage& image) const {
    if (image.depth == 8 || channels_ == 1 || !has_common_matrix(image)) return false;
    if (channels_ == 3) return true;
    if (image.yuvFormat == AVIF_PIXEL_FORMAT_YUV400) return true;
    return image.depth == 12 && image.yuvFormat != AVIF_PIXEL_FORMAT_YUV420;
  }

  AvifDecoder decoder_{nullptr, avifDecoderDestroy};
  Extent extent_;
  int channels_ = 3;
  Buffer pixels_;
};

#endif

}  // namespace

const ImageFormat kinds::kAvif{
    .name = "AVIF",
    .suffixes = {".avif"},
    .signature = {4, "ftypavif"},
    .recognises = is_avif,
#ifdef STOKER_WITH_AVIF
    .make = []() -> std::unique_ptr<ImageCodec> { return std::make_unique<AvifCodec>(); },
    .library = [] { return fmt::format("libavif {}", avifVersion()); },
    .orientation = avif_orientation,
#endif
    .package = "libavif-dev",
};

}  // namespace stoker
