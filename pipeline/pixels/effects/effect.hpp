#pragma once

// An effect is one change to an image that keeps its size, with its random parameters already
// drawn. Colour ops, affine ops and erasing all compile to effects, so the back ends need no code
// for the ops themselves. Effects run before the image's first pass or after its last.

#include <cstddef>
#include <cstdint>

#include "pipeline/pixels/encoding.hpp"
#include "pipeline/pixels/pass.hpp"

namespace stoker {

struct Effect {
  /// Each has a case in `EffectRunner::apply`, which the compiler checks.
  enum class Form : std::uint8_t {
    brightness,     ///< By the factor `amount`.
    posterize,      ///< Keeps `amount` bits.
    solarize,       ///< Inverts the levels from `amount` up.
    lighten_darks,  ///< Adds `amount`, which is at most 128, to the levels below 128.
    contrast,       ///< By the factor `amount`.
    autocontrast,   ///< Stretches each channel to all the levels.
    equalize,       ///< Flattens each channel's histogram.
    saturation,     ///< By the factor `amount`.
    hue,            ///< Turns by `amount` 256ths of a circle.
    reorder,        ///< Channel c takes the levels of channel `values[c]`.
    sharpen,        ///< By the factor `amount`.
    blur,           ///< `amount` is sigma, and `values` are the radii across and down.
    warp,           ///< By `matrix` and `filter`. `values[0]` is the fill, as in a pass.
    erase,          ///< Sets `box` to `values`.
    erase_output,   ///< The same after conversion, with the elements' bits.
    noise,          ///< Fills `box` of the output with normal draws, seeded by two `values`.
  };

  static constexpr int kMostRadius = 127;

  Form form = Form::brightness;
  float amount = 0;
  std::uint32_t values[3] = {};
  ResampleFilter filter = ResampleFilter::nearest;
  Encoding encoding = Encoding::bytes;  ///< The element type that `noise` writes.
  Rect box{};

  /// Two rows of three, which map a point (x, y, 1) of the output to x and y of the input.
  double matrix[6] = {};

  /// Whether it changes the output after `normalize`. Only effects of the same sort come later.
  [[nodiscard]] STOKER_HOST_DEVICE bool is_after_conversion() const {
    return form == Form::erase_output || form == Form::noise;
  }
};

/// One image and the effects to apply to it.
struct EffectJob {
  Extent size;
  const Effect* effects = nullptr;
  int count = 0;

  /// The image, which is overwritten. It may lie at the start of `out`.
  std::uint8_t* pixels = nullptr;
  std::uint8_t* out = nullptr;
};

/// The largest image that may have effects. An int can still count its bytes.
constexpr std::int64_t kMostEffectPixels = std::int64_t{1} << 29;

/// The working memory that effects need for an image of `bytes` bytes.
STOKER_HOST_DEVICE inline std::size_t canvas_bytes(std::size_t bytes, bool blurs) {
  return (bytes + 15) / 16 * 16 * (blurs ? 3 : 1);
}

/// A whole image of interleaved uint8 channels. Owns nothing.
template <int Channels>
struct Pixels {
  std::uint8_t* data = nullptr;
  Extent size;

  [[nodiscard]] STOKER_HOST_DEVICE int offset(int x, int y) const {
    return ((y * size.width) + x) * Channels;
  }
  [[nodiscard]] STOKER_HOST_DEVICE std::uint8_t* at(int x, int y) const {
    return data + offset(x, y);
  }
};

/// A pixel's levels.
template <int Channels>
struct Color {
  int levels[std::size_t{Channels}];

  STOKER_HOST_DEVICE int& operator[](int channel) { return levels[channel]; }
  STOKER_HOST_DEVICE int operator[](int channel) const { return levels[channel]; }

  STOKER_HOST_DEVICE static Color load(const std::uint8_t* from) {
    Color color{};
    for (int c = 0; c < Channels; ++c) color[c] = from[c];
    return color;
  }
  STOKER_HOST_DEVICE void store(std::uint8_t* to) const {
    for (int c = 0; c < Channels; ++c) to[c] = static_cast<std::uint8_t>(levels[c]);
  }
};

/// Rounds towards zero, into 0 to 255.
template <class Real>
STOKER_HOST_DEVICE inline int level_of(Real value) {
  return value <= 0 ? 0 : value >= 255 ? 255 : static_cast<int>(value);
}

/// Pillow's `blend`: `factor` of the way from `plain` to `level`, or past it.
STOKER_HOST_DEVICE inline int enhanced(int plain, int level, float factor) {
  return level_of(static_cast<float>(plain) + (factor * static_cast<float>(level - plain)));
}

}  // namespace stoker
