#pragma once

// A pass is what every chain of crops, pads, flips and resizes is fused into: one resample, then
// one window on the result. The arithmetic here is Pillow's, and is shared by host and device.

#include <cstddef>
#include <cstdint>

#include "base/math/host_device.hpp"
#include "base/math/portable_math.hpp"
#include "base/tensor/image.hpp"

namespace stoker {

enum class ResampleFilter : std::uint8_t { bilinear, bicubic, nearest, lanczos };

/// What a pass shows beyond the ends of its input. The values are those of `PaddingMode`.
enum class Border : std::uint8_t { none, edge, reflect, symmetric };

/// One axis of a pass: `in` pixels are resampled to `scaled`, and output pixel i shows the scaled
/// pixel `origin + step * i` if i is in `shown`, or else the fill.
struct Axis {
  int in = 0;
  int scaled = 0;
  int out = 0;
  int origin = 0;
  int step = 1;
  Interval shown;

  [[nodiscard]] STOKER_HOST_DEVICE bool resamples() const { return in != scaled; }
  [[nodiscard]] bool pads() const { return shown.size() != out; }

  /// The scaled pixel that output pixel i shows, for an i in `shown`.
  [[nodiscard]] STOKER_HOST_DEVICE int source_of(int i, Border border) const {
    const int at = origin + (step * i);
    if (border == Border::none || (at >= 0 && at < scaled)) return at;
    if (border == Border::edge || scaled == 1) return at < 0 ? 0 : scaled - 1;
    const int repeated = border == Border::symmetric ? 1 : 0;
    const int period = 2 * (scaled - 1 + repeated);
    const int phase = ((at % period) + period) % period;
    return phase < scaled ? phase : period - repeated - phase;
  }
};

struct Pass {
  Axis x;
  Axis y;
  std::uint32_t fill = 0;  ///< Channel c is in byte c.
  ResampleFilter filter = ResampleFilter::bilinear;

  /// A pass with a border does not resample, and its `shown` may reach beyond the input.
  Border border = Border::none;
};

/// The longest side of an image that a worker leaves to the back end.
constexpr int kLongestSideLeft = 16384;

/// The memory layout of finished pixels in a row of a batch.
struct PixelFormat {
  int channels = 0;
  int element_bytes = 1;
  bool planar = false;
};

/// Which element of an output row holds channel c of pixel (x, y).
STOKER_HOST_DEVICE inline std::size_t element_at(const PixelFormat& format, Extent size, int x,
                                                 int y, int c) {
  const auto width = static_cast<std::size_t>(size.width);
  const std::size_t pixel = (static_cast<std::size_t>(y) * width) + static_cast<std::size_t>(x);
  const auto channel = static_cast<std::size_t>(c);
  return format.planar ? (channel * width * static_cast<std::size_t>(size.height)) + pixel
                       : (pixel * static_cast<std::size_t>(format.channels)) + channel;
}

constexpr int kWeightBits = 22;
constexpr int kUnitWeight = 1 << kWeightBits;

/// A weighted sum starts at one half, so that the final shift rounds to nearest.
constexpr int kSumStart = kUnitWeight / 2;

STOKER_HOST_DEVICE inline int pixel_of_sum(int sum) {
  const int value = sum >> kWeightBits;
  return value < 0 ? 0 : value > 255 ? 255 : value;
}

/// Finds the input pixels, and their weights, that make each scaled pixel of one axis.
class Resampler {
 public:
  STOKER_HOST_DEVICE Resampler(const Axis& axis, ResampleFilter filter)
      : in_(axis.in),
        filter_(axis.resamples() ? filter : ResampleFilter::nearest),
        scale_(static_cast<double>(axis.in) / axis.scaled),
        stretch_(scale_ < 1 ? 1 : scale_),
        support_(radius_of(filter_) * stretch_),
        walked_(scale_ * 0.5) {}

  /// No scaled pixel has more taps than this.
  [[nodiscard]] STOKER_HOST_DEVICE int max_taps() const {
    if (filter_ == ResampleFilter::nearest) return 1;
    const int taps = static_cast<int>(2 * support_) + 2;
    return taps < in_ ? taps : in_;
  }

  /// The input pixels that contribute to scaled pixel `at`. Neither end decreases as `at` grows.
  [[nodiscard]] STOKER_HOST_DEVICE Interval reach(int at) const {
    if (scale_ == 1) return {at, at + 1};
    const double centre = (at + 0.5) * scale_;
    // NOLINTBEGIN(bugprone-incorrect-roundings): Pillow truncates exactly so.
    const int begin = static_cast<int>(centre - support_ + 0.5);
    const int end = static_cast<int>(centre + support_ + 0.5);
    // NOLINTEND(bugprone-incorrect-roundings)
    return {begin < 0 ? 0 : begin, end > in_ ? in_ : end};
  }

  /// Returns the taps of a scaled pixel, and puts tap k's weight in `weights[k * stride]`.
  /// `at` must not decrease from one call to the next.
  STOKER_HOST_DEVICE Interval weigh(int at, int* weights, std::ptrdiff_t stride) {
    if (filter_ == ResampleFilter::nearest) {
      weights[0] = kUnitWeight;
      const int tap = scale_ == 1 ? at : walk_to(at);
      return {tap, tap + 1};
    }
    const Interval taps = reach(at);
    const double centre = (at + 0.5) * scale_;
    const double shrink = 1.0 / stretch_;
    double total = 0;
    for (int tap = taps.begin; tap < taps.end; ++tap) total += curve((tap - centre + 0.5) * shrink);
    for (int tap = taps.begin; tap < taps.end; ++tap) {
      double weight = curve((tap - centre + 0.5) * shrink);
      if (total != 0) weight /= total;
      const double half = weight < 0 ? -0.5 : 0.5;
      weights[(tap - taps.begin) * stride] = static_cast<int>(half + (weight * kUnitWeight));
    }
    return taps;
  }

 private:
  STOKER_HOST_DEVICE static double radius_of(ResampleFilter filter) {
    if (filter == ResampleFilter::lanczos) return 3;
    return filter == ResampleFilter::bicubic ? 2 : 1;
  }

  STOKER_HOST_DEVICE static double sinc(double x) {
    return x == 0 ? 1 : portable_sin(x * kPi) / (x * kPi);
  }

  [[nodiscard]] STOKER_HOST_DEVICE double curve(double x) const {
    if (x < 0) x = -x;
    if (filter_ == ResampleFilter::bilinear) return x < 1 ? 1 - x : 0;
    if (filter_ == ResampleFilter::lanczos) return x < 3 ? sinc(x) * sinc(x / 3) : 0;
    // Keys' cubic, with a = -0.5.
    if (x < 1) return ((1.5 * x - 2.5) * x * x) + 1;
    return x < 2 ? (((x - 5) * x + 8) * x - 4) * -0.5 : 0;
  }

  /// Pillow finds the nearest pixel by adding the scale repeatedly. The rounding errors of that sum
  /// change some results, so the same sum is made here.
  STOKER_HOST_DEVICE int walk_to(int at) {
    for (; walked_to_ < at; ++walked_to_) walked_ += scale_;
    const int tap = static_cast<int>(walked_);
    return tap < in_ ? tap : in_ - 1;
  }

  int in_;
  ResampleFilter filter_;
  double scale_;
  double stretch_;
  double support_;
  double walked_;
  int walked_to_ = 0;
};

/// The table of one axis in GPU memory: for output pixel i, the first tap at [i], the number of
/// taps at [out + i] (0 for the fill), and tap k's weight at [(2 + k) * out + i].
STOKER_HOST_DEVICE inline std::size_t table_entries(const Axis& axis, ResampleFilter filter) {
  return static_cast<std::size_t>(axis.out) *
         static_cast<std::size_t>(2 + Resampler(axis, filter).max_taps());
}

}  // namespace stoker
