#pragma once

// A base for codecs that produce rows of the file's own samples. It converts them to RGB or gray.

#include <array>
#include <cstdint>

#include "data/codecs/image/image_decoder.hpp"

namespace stoker {

/// What a pixel's numbers mean. A channel after those of the model is alpha.
struct Samples {
  enum class Model : std::uint8_t { gray, palette, rgb, cmyk };
  using Color = std::array<std::uint8_t, 3>;

  Model model = Model::gray;

  /// In the host's byte order. Only gray has types other than uint8 and uint16.
  PixelType type{};

  /// How many bits of a uint16 are in use.
  int bits = 16;

  /// Whether red, green and blue have been multiplied by alpha.
  bool premultiplied = false;
  std::array<Color, 256> palette{};

  /// 0 is black and 1 is white.
  static Samples bilevel();
};

/// Fills a codec's output.
class RowWriter {
 public:
  RowWriter(const ImageView& out, bool unchanged) : out_(out), unchanged_(unchanged) {}

  [[nodiscard]] Rect rect() const { return out_.rect; }
  [[nodiscard]] bool unchanged() const { return unchanged_; }

  /// Takes the pixels `x` of row `y`, which are inside `rect()`.
  void put(const Samples& samples, const std::uint8_t* pixels, Interval x, int y);

  /// Before an animation's frame is put, sets every byte of the canvas around it to `value`.
  void fill_around(Rect frame, const Samples& samples, std::uint8_t value);

 private:
  ImageView out_;
  bool unchanged_;
  Buffer narrowed_;
};

/// A codec that can give any window exactly.
class RowCodec : public ImageCodec {
 public:
  [[nodiscard]] Rect widen(Rect needed) const final { return needed; }
  void decode(const ImageView& out) final { read({out, /*unchanged=*/false}); }
  void decode_unchanged(const ImageView& out) final { read({out, /*unchanged=*/true}); }
  [[nodiscard]] std::string damage() const override { return {}; }

 private:
  /// Puts every pixel of `out.rect()`, in any order.
  virtual void read(RowWriter out) = 0;
};

/// Number `index` of a row of numbers of 1, 2, 4 or 8 bits, packed from each byte's high end.
inline std::uint8_t packed_sample(const std::uint8_t* row, std::size_t index, unsigned bits) {
  const std::size_t at = index * bits;
  return static_cast<std::uint8_t>((row[at / 8] >> (8 - bits - (at % 8))) & ((1U << bits) - 1));
}

/// The part of `a` that is also in `b`. It may be empty.
inline Interval overlap(Interval a, Interval b) {
  return {a.begin > b.begin ? a.begin : b.begin, a.end < b.end ? a.end : b.end};
}

}  // namespace stoker
