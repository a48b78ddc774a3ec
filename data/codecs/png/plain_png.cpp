#include "data/codecs/png/plain_png.hpp"

#include "base/tensor/shape.hpp"
#include "data/codecs/png/png_reader.hpp"

namespace stoker {

std::optional<PlainPng> PlainPng::of(Bytes file, const PngChunks& chunks, const PngReader& reader) {
  png_struct* const png = reader.png();
  png_info* const info = reader.info();
  if (!chunks.is_orderly || !chunks.checksums_match ||
      png_get_interlace_type(png, info) != PNG_INTERLACE_NONE) {
    return std::nullopt;
  }
  const PngRows rows{{static_cast<int>(png_get_image_width(png, info)),
                      static_cast<int>(png_get_image_height(png, info))},
                     png_get_channels(png, info),
                     png_get_bit_depth(png, info)};
  Samples samples{rows.samples > 2 ? Samples::Model::rgb : Samples::Model::gray,
                  {rows.samples, rows.bits == 16 ? DType::uint16 : DType::uint8}};
  if (png_get_color_type(png, info) == PNG_COLOR_TYPE_PALETTE) {
    samples.model = Samples::Model::palette;
    png_color* colors = nullptr;
    int count = 0;
    png_get_PLTE(png, info, &colors, &count);
    for (std::size_t i = 0; i < to_size(count); ++i) {
      samples.palette.at(i) = {colors[i].red, colors[i].green, colors[i].blue};
    }
  }
  return PlainPng{file, chunks.stream_bytes, rows, samples};
}

unsigned PlainPng::stretch(bool unchanged) const {
  if (samples.model != Samples::Model::gray || rows.bits >= 8 || (unchanged && rows.bits == 1)) {
    return 1;
  }
  return 255 / ((1U << static_cast<unsigned>(rows.bits)) - 1);
}

}  // namespace stoker
