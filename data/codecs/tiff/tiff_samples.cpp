#ifdef STOKER_WITH_TIFF

#include "data/codecs/tiff/tiff_samples.hpp"

#include <fmt/core.h>

#include <cstring>
#include <optional>

#include "base/system/faults.hpp"

namespace stoker {
namespace {

using Model = Samples::Model;

Model model_of(int photometric, int stored) {
  switch (photometric) {
    case PHOTOMETRIC_MINISWHITE:
    case PHOTOMETRIC_MINISBLACK: return Model::gray;
    case PHOTOMETRIC_PALETTE: return Model::palette;
    case PHOTOMETRIC_RGB: return Model::rgb;
    case PHOTOMETRIC_YCBCR: return stored == 1 ? Model::gray : Model::rgb;
    case PHOTOMETRIC_SEPARATED: return Model::cmyk;
    default:
      throw BadData(
          fmt::format("the TIFF's photometric interpretation is {}, so it is not gray, a palette, "
                      "RGB, YCbCr or CMYK",
                      photometric));
  }
}

std::optional<DType> dtype_of(Model model, int stored, unsigned bits, int format) {
  const bool lone_gray = model == Model::gray && stored == 1;
  if (format == SAMPLEFORMAT_UINT) {
    if (bits == 8 || (stored == 1 && (bits == 1 || bits == 2 || bits == 4))) return DType::uint8;
    if ((bits == 16 && model != Model::palette) || (bits == 12 && lone_gray)) return DType::uint16;
    if (bits == 32 && lone_gray) return DType::int32;  // As in Pillow.
  } else if (format == SAMPLEFORMAT_INT && lone_gray) {
    if (bits == 8) return DType::uint8;  // As in Pillow.
    if (bits == 16) return DType::int16;
    if (bits == 32) return DType::int32;
  } else if (format == SAMPLEFORMAT_IEEEFP && lone_gray && bits == 32) {
    return DType::float32;
  }
  return std::nullopt;
}

void read_palette(const TiffReader& reader, unsigned bits, Samples& samples) {
  std::uint16_t* red = nullptr;
  std::uint16_t* green = nullptr;
  std::uint16_t* blue = nullptr;
  reader.check(TIFFGetField(reader.tiff(), TIFFTAG_COLORMAP, &red, &green, &blue) != 0);
  for (std::size_t i = 0; i < std::size_t{1} << bits; ++i) {
    samples.palette[i] = {static_cast<std::uint8_t>(red[i] >> 8U),
                          static_cast<std::uint8_t>(green[i] >> 8U),
                          static_cast<std::uint8_t>(blue[i] >> 8U)};
  }
}

}  // namespace

TiffSamples TiffSamples::of(const TiffReader& reader, const TiffDirectory& directory) {
  TiffSamples tiff;
  tiff.bits = reader.tag<std::uint16_t>(TIFFTAG_BITSPERSAMPLE);
  tiff.stored = reader.tag<std::uint16_t>(TIFFTAG_SAMPLESPERPIXEL);
  tiff.planar =
      tiff.stored > 1 && reader.tag<std::uint16_t>(TIFFTAG_PLANARCONFIG) == PLANARCONFIG_SEPARATE;
  const int photometric = reader.tag<std::uint16_t>(TIFFTAG_PHOTOMETRIC);
  const int format = reader.tag<std::uint16_t>(TIFFTAG_SAMPLEFORMAT);
  const Model model = model_of(photometric, tiff.stored);
  const int colors = model == Model::cmyk ? 4 : (model == Model::rgb ? 3 : 1);

  // A fourth sample of RGB that no tag explains is alpha too.
  const auto extras = directory.find(TIFFTAG_EXTRASAMPLES);
  const std::uint64_t extra = extras ? directory.integer(*extras) : EXTRASAMPLE_UNSPECIFIED;
  const bool alpha = tiff.stored > colors && model != Model::cmyk &&
                     (extras ? extra != EXTRASAMPLE_UNSPECIFIED : model == Model::rgb);
  const int channels = colors + (alpha ? 1 : 0);

  // Gray with more bands is a multispectral picture. Refuse it rather than show only one band.
  const auto dtype = dtype_of(model, tiff.stored, tiff.bits, format);
  if (!dtype || tiff.stored < colors || tiff.stored > (model == Model::gray ? channels : 6)) {
    throw BadData(
        fmt::format("the TIFF's pixels are not supported: {} samples of {} bits, in sample format "
                    "{} and photometric interpretation {}",
                    tiff.stored, tiff.bits, format, photometric));
  }
  tiff.samples = {model,
                  {channels, *dtype},
                  static_cast<int>(tiff.bits),
                  alpha && model == Model::rgb && extra == EXTRASAMPLE_ASSOCALPHA};
  if (model == Model::palette) read_palette(reader, tiff.bits, tiff.samples);
  if (model == Model::gray && tiff.bits == 1) tiff.samples = Samples::bilevel();
  tiff.white_is_zero = photometric == PHOTOMETRIC_MINISWHITE && tiff.bits <= 8;
  tiff.ycbcr = photometric == PHOTOMETRIC_YCBCR && model == Model::rgb;
  if (tiff.ycbcr) tiff.samples = {Model::rgb, {3}};
  return tiff;
}

bool TiffSamples::is_plain() const {
  return bits % 8 == 0 && !planar && !white_is_zero && stored == samples.type.channels;
}

void TiffSamples::unpack(const std::uint8_t* row, int plane, std::size_t first, std::size_t count,
                         std::uint8_t* out) const {
  const auto pixel = static_cast<std::size_t>(samples.type.bytes());
  if (bits < 8) {
    const unsigned most = (1U << bits) - 1;
    const unsigned scale = samples.model == Model::gray ? 255 / most : 1;
    for (std::size_t i = 0; i < count; ++i) {
      const unsigned level = packed_sample(row, first + i, bits);
      out[i] = static_cast<std::uint8_t>((white_is_zero ? most - level : level) * scale);
    }
  } else if (bits == 12) {
    for (std::size_t i = 0; i < count; ++i) {
      const std::uint8_t* const in = row + ((first + i) * 3 / 2);
      const unsigned pair = (in[0] * 256U) + in[1];
      const auto level =
          static_cast<std::uint16_t>((first + i) % 2 == 0 ? pair >> 4U : pair & 0xfffU);
      std::memcpy(out + (i * pixel), &level, sizeof level);
    }
  } else {
    const std::size_t size = bits / 8;
    const std::size_t step = planar ? size : size * static_cast<std::size_t>(stored);
    out += size * static_cast<std::size_t>(plane);
    for (std::size_t i = 0; i < count; ++i, out += pixel) {
      std::memcpy(out, row + ((first + i) * step), planar ? size : pixel);
      if (white_is_zero && plane == 0) *out = static_cast<std::uint8_t>(255 - *out);
    }
  }
}

}  // namespace stoker

#endif
