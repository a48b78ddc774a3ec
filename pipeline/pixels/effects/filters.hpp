#pragma once

// Sharpening and blurring. Every read is inside the image, whatever the effect's numbers.

#include "base/math/portable_math.hpp"
#include "pipeline/pixels/effects/effect.hpp"

namespace stoker {

/// Moves a pixel away from Pillow's SMOOTH filter of it, which leaves the border as it is.
template <int Channels>
STOKER_HOST_DEVICE Color<Channels> sharpened(Pixels<Channels> in, int x, int y, float factor) {
  auto color = Color<Channels>::load(in.at(x, y));
  if (x == 0 || y == 0 || x == in.size.width - 1 || y == in.size.height - 1) return color;
  for (int c = 0; c < Channels; ++c) {
    int sum = 4 * color[c];
    for (int down = -1; down <= 1; ++down) {
      for (int across = -1; across <= 1; ++across) sum += in.at(x + across, y + down)[c];
    }
    color[c] = enhanced((sum + 6) / 13, color[c], factor);
  }
  return color;
}

/// Reflects a coordinate into [0, length), without repeating the edge pixel.
STOKER_HOST_DEVICE inline int reflected(int at, int length) {
  if (at >= 0 && at < length) return at;
  if (length == 1) return 0;
  const int period = 2 * (length - 1);
  at = (at < 0 ? -at : at) % period;
  return at < length ? at : period - at;
}

/// One axis of a Gaussian blur, from its centre out. The weights of all its taps add up to 2^16.
struct BlurKernel {
  double heights[Effect::kMostRadius + 1];
  std::uint32_t weights[Effect::kMostRadius + 1];
  int radius;  ///< The outermost tap whose weight is not zero.

  STOKER_HOST_DEVICE void set_height(int tap, double sigma) {
    const double exponent = tap * tap / (2 * sigma * sigma);
    heights[tap] = exponent < 50 ? portable_exp(-exponent) : 0;
  }

  /// Rounds the heights to integer weights, from the outside in. Each weight absorbs the rounding
  /// error of those before it, so that errors do not accumulate.
  STOKER_HOST_DEVICE void weigh(int taps_out) {
    double total = heights[0];
    for (int tap = 1; tap <= taps_out; ++tap) total += 2 * heights[tap];
    const double scale = 65536 / total;
    double outer = 0;
    std::uint32_t given = 0;
    radius = 0;
    for (int tap = taps_out; tap > 0; --tap) {
      outer += heights[tap];
      // NOLINTNEXTLINE(bugprone-incorrect-roundings): it is not negative.
      weights[tap] = static_cast<std::uint32_t>((outer * scale) + 0.5) - given;
      given += weights[tap];
      if (radius == 0 && given > 0) radius = tap;
    }
    weights[0] = 65536 - (2 * given);
  }

  /// Blurs pixel `at` of a line whose pixels are `stride` elements apart, and drops `Shift` bits.
  template <int Channels, unsigned Shift, class In, class Out>
  STOKER_HOST_DEVICE void apply(const In* line, int stride, int at, int length, Out* out) const {
    std::uint32_t sums[std::size_t{Channels}];
    for (int c = 0; c < Channels; ++c) sums[c] = weights[0] * line[(at * stride) + c];
    for (int tap = 1; tap <= radius; ++tap) {
      const In* const before = line + (reflected(at - tap, length) * stride);
      const In* const after = line + (reflected(at + tap, length) * stride);
      for (int c = 0; c < Channels; ++c) {
        sums[c] += weights[tap] * (std::uint32_t{before[c]} + after[c]);
      }
    }
    for (int c = 0; c < Channels; ++c) {
      out[c] = static_cast<Out>((sums[c] + (1U << (Shift - 1))) >> Shift);
    }
  }
};

}  // namespace stoker
