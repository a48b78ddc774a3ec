#include "data/codecs/image/row_codec.hpp"

#include <algorithm>
#include <cstring>
#include <vector>

#include "data/codecs/image/color.hpp"

namespace stoker {
namespace {

using Color = Samples::Color;
using Model = Samples::Model;

template <class T, class Narrow>
void narrow_each(const std::uint8_t* in, MutableBytes out, Narrow narrow) {
  for (std::uint8_t& byte : out) {
    T value;
    std::memcpy(&value, in, sizeof value);
    in += sizeof value;
    byte = static_cast<std::uint8_t>(narrow(value));
  }
}

/// 16 unsigned bits are scaled. Other types have no agreed range, and are clipped as in Pillow.
void narrow(const Samples& samples, const std::uint8_t* in, MutableBytes out) {
  const auto clip = [](auto value) { return value > 0 ? (value < 255 ? value : 255) : 0; };
  const int shift = samples.bits - 8;
  switch (samples.type.dtype) {
    case DType::uint16:
      narrow_each<std::uint16_t>(in, out, [shift](std::uint16_t value) { return value >> shift; });
      break;
    case DType::int16: narrow_each<std::int16_t>(in, out, clip); break;
    case DType::float32: narrow_each<float>(in, out, clip); break;
    default: narrow_each<std::int32_t>(in, out, clip);
  }
}

/// Fills `row` with the colour of each pixel of `step` bytes.
template <class ColorOf>
void store_colors(const std::uint8_t* in, int step, ImageView row, ColorOf color_of) {
  std::uint8_t* const end = row.data + row.bytes();
  if (row.channels == 3) {
    for (std::uint8_t* pixel = row.data; pixel != end; pixel += 3, in += step) {
      const Color& color = color_of(in);
      std::memcpy(pixel, color.data(), 3);
    }
    return;
  }
  for (std::uint8_t* pixel = row.data; pixel != end; ++pixel, in += step) {
    const Color& color = color_of(in);
    *pixel = luma(color[0], color[1], color[2]);
  }
}

Color from_cmyk(const std::uint8_t* in) {
  const auto light = [&](unsigned ink) { return light_from_ink(255 - ink, 255U - in[3]); };
  return {light(in[0]), light(in[1]), light(in[2])};
}

Color from_premultiplied(const std::uint8_t* in) {
  const auto divided = [&](unsigned light) {
    return static_cast<std::uint8_t>(in[3] == 0 ? 0 : std::min(light * 255 / in[3], 255U));
  };
  return {divided(in[0]), divided(in[1]), divided(in[2])};
}

}  // namespace

Samples Samples::bilevel() {
  Samples samples{Model::palette};
  samples.palette[1] = {255, 255, 255};
  return samples;
}

void RowWriter::put(const Samples& samples, const std::uint8_t* pixels, Interval x, int y) {
  const ImageView row{out_.at(x.begin, y), {x, {y, y + 1}}, out_.channels};
  const int step = samples.type.channels;
  if (!unchanged_ && samples.type.dtype != DType::uint8) {
    const MutableBytes narrowed = narrowed_.take(ImageView{nullptr, row.rect, step}.bytes());
    narrow(samples, pixels, narrowed);
    pixels = narrowed.data();
  }
  if (unchanged_ || (step == row.channels && samples.model != Model::palette)) {
    std::memcpy(row.data, pixels, row.bytes());
  } else if (samples.model == Model::gray) {
    store_colors(pixels, step, row, [](auto* in) { return Color{in[0], in[0], in[0]}; });
  } else if (samples.model == Model::palette) {
    store_colors(pixels, step, row,
                 [&palette = samples.palette](auto* in) -> auto& { return palette[in[0]]; });
  } else if (samples.model == Model::cmyk) {
    store_colors(pixels, step, row, from_cmyk);
  } else if (samples.premultiplied) {
    store_colors(pixels, step, row, from_premultiplied);
  } else {
    store_colors(pixels, step, row, [](auto* in) { return Color{in[0], in[1], in[2]}; });
  }
}

void RowWriter::fill_around(Rect frame, const Samples& samples, std::uint8_t value) {
  const Rect rect = out_.rect;
  if (frame.x.covers(rect.x) && frame.y.covers(rect.y)) return;
  const std::vector row(ImageView{nullptr, rect, samples.type.bytes()}.pitch(), value);
  for (int y = rect.y.begin; y < rect.y.end; ++y) put(samples, row.data(), rect.x, y);
}

}  // namespace stoker
