#include "codecs/row_codec.hpp"

#include <algorithm>
#include <cstring>

#include "codecs/color.hpp"

namespace stoker {
namespace {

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

Samples::Color color_of(const Samples& samples, const std::uint8_t* in) {
  const auto each = [&](auto channel) {
    return Samples::Color{channel(in[0]), channel(in[1]), channel(in[2])};
  };
  switch (samples.model) {
    case Model::gray: return {in[0], in[0], in[0]};
    case Model::palette: return samples.palette[in[0]];
    case Model::cmyk:
      return each([&](unsigned ink) { return light_from_ink(255 - ink, 255U - in[3]); });
    case Model::rgb: break;
  }
  if (!samples.premultiplied) return {in[0], in[1], in[2]};
  return each([&](unsigned light) {
    return static_cast<std::uint8_t>(in[3] == 0 ? 0 : std::min(light * 255 / in[3], 255U));
  });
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
    return;
  }
  std::uint8_t* const end = row.data + row.bytes();
  for (std::uint8_t* pixel = row.data; pixel != end; pixel += row.channels, pixels += step) {
    const auto [red, green, blue] = color_of(samples, pixels);
    store_color(red, green, blue, pixel, row.channels);
  }
}

void RowCodec::decode(const ImageView& out) {
  RowWriter writer(out, false);
  read(writer);
}

void RowCodec::decode_unchanged(const ImageView& out) {
  RowWriter writer(out, true);
  read(writer);
}

}  // namespace stoker
