#pragma once

// The built-in ops. For images, names, defaults and pixels are those of torchvision on Pillow
// images; `RandomFlip` is its `RandomHorizontalFlip`, and `TrivialAugment` its
// `TrivialAugmentWide`. Image ops take what `DecodeImage` gives, or any tensor of height x width
// (x channels).

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "stoker/arguments.hpp"
#include "stoker/dtype.hpp"

namespace stoker {

/// `unchanged` keeps palette indices, alpha and 16 bits, as a mask needs.
enum class ImageMode : std::uint8_t { rgb, gray, unchanged };
enum class Interpolation : std::uint8_t { bilinear, bicubic, nearest };

/// `channels_last` has the shape of `nchw` and the memory order of `nhwc`.
enum class Layout : std::uint8_t { nchw, nhwc, channels_last };

inline std::span<const std::string_view> names_of(ImageMode /*tag*/) {
  static constexpr auto names = std::to_array<std::string_view>({"rgb", "gray", "unchanged"});
  return names;
}
inline std::span<const std::string_view> names_of(Interpolation /*tag*/) {
  static constexpr auto names = std::to_array<std::string_view>({"bilinear", "bicubic", "nearest"});
  return names;
}
inline std::span<const std::string_view> names_of(Layout /*tag*/) {
  static constexpr auto names = std::to_array<std::string_view>({"nchw", "nhwc", "channels_last"});
  return names;
}

/// One number, or `{height, width}`.
using Size = OneOrMore<int>;

/// Turns a file's bytes into pixels, H x W x C. The codec is chosen by content.
struct DecodeImage {
  ImageMode mode = ImageMode::rgb;

  /// Turns the picture upright as its EXIF orientation says, before any other op.
  bool exif = false;

  static constexpr std::string_view name = "decode_image";
  void describe(Arguments& argument) {
    argument("mode", mode);
    argument("exif", exif);
  }
};

/// Resizes to `{height, width}`, or so that the shorter side has the one length given.
struct Resize {
  Size size{};
  Interpolation interpolation = Interpolation::bilinear;

  /// With one length: the most that the longer side may reach.
  std::optional<int> max_size{};

  static constexpr std::string_view name = "resize";
  void describe(Arguments& argument) {
    argument.required("size", size);
    argument("interpolation", interpolation);
    argument("max_size", max_size);
  }
};

/// Crops the centre. A smaller image is padded with zeros.
struct CenterCrop {
  Size size{};

  static constexpr std::string_view name = "center_crop";
  void describe(Arguments& argument) { argument.required("size", size); }
};

/// Pads, then crops at a uniformly drawn place.
struct RandomCrop {
  Size size{};

  /// All sides, `{left and right, top and bottom}`, or `{left, top, right, bottom}`.
  OneOrMore<int> padding = 0;

  /// Pads an image that is still smaller than the crop. Without it, such an image is a bad sample.
  bool pad_if_needed = false;

  /// The padding's value, for all channels or for each.
  OneOrMore<int> fill = 0;

  static constexpr std::string_view name = "random_crop";
  void describe(Arguments& argument) {
    argument.required("size", size);
    argument("padding", padding);
    argument("pad_if_needed", pad_if_needed);
    argument("fill", fill);
  }
};

/// Crops a window of random area and shape, and resizes it to `size`.
struct RandomResizedCrop {
  Size size{};

  /// The least and the greatest fraction of the image's area.
  std::array<double, 2> scale = {0.08, 1.0};

  /// The least and the greatest width over height.
  std::array<double, 2> ratio = {3.0 / 4.0, 4.0 / 3.0};

  Interpolation interpolation = Interpolation::bilinear;

  static constexpr std::string_view name = "random_resized_crop";
  void describe(Arguments& argument) {
    argument.required("size", size);
    argument("scale", scale);
    argument("ratio", ratio);
    argument("interpolation", interpolation);
  }
};

/// Mirrors left to right with probability `p`.
struct RandomFlip {
  double p = 0.5;

  static constexpr std::string_view name = "random_flip";
  void describe(Arguments& argument) { argument("p", p); }
};

/// Mirrors top to bottom with probability `p`.
struct RandomVerticalFlip {
  double p = 0.5;

  static constexpr std::string_view name = "random_vertical_flip";
  void describe(Arguments& argument) { argument("p", p); }
};

// The ops from here to `RandomErasing` take uint8 pixels of 1 or 3 channels. `p` is the probability
// that the op is applied to a sample.

/// Changes brightness, contrast, saturation and hue by uniformly drawn amounts, in a drawn order.
struct ColorJitter {
  /// The least and the greatest factor. One number x means `{max(0, 1 - x), 1 + x}`.
  OneOrMore<double> brightness = 0;
  OneOrMore<double> contrast = 0;
  OneOrMore<double> saturation = 0;

  /// The least and the greatest shift, as fractions of the colour circle from -0.5 to 0.5. One
  /// number x means `{-x, x}`.
  OneOrMore<double> hue = 0;

  double p = 1;

  static constexpr std::string_view name = "color_jitter";
  void describe(Arguments& argument) {
    argument("brightness", brightness);
    argument("contrast", contrast);
    argument("saturation", saturation);
    argument("hue", hue);
    argument("p", p);
  }
};

/// Sets every channel to the luma.
struct RandomGrayscale {
  double p = 0.1;

  static constexpr std::string_view name = "random_grayscale";
  void describe(Arguments& argument) { argument("p", p); }
};

/// Blurs, with the image reflected at its edges.
struct GaussianBlur {
  /// One odd number, or `{width, height}`.
  OneOrMore<int> kernel_size{};

  /// The standard deviation in pixels, or the least and the greatest.
  OneOrMore<double> sigma = {0.1, 2.0};

  double p = 1;

  static constexpr std::string_view name = "gaussian_blur";
  void describe(Arguments& argument) {
    argument.required("kernel_size", kernel_size);
    argument("sigma", sigma);
    argument("p", p);
  }
};

/// Inverts the values from `threshold` up, on the scale of 0 to 255.
struct RandomSolarize {
  double threshold = 128;
  double p = 0.5;

  static constexpr std::string_view name = "random_solarize";
  void describe(Arguments& argument) {
    argument.required("threshold", threshold);
    argument("p", p);
  }
};

/// Keeps the highest `bits` bits of each value, and clears the others.
struct RandomPosterize {
  int bits = 4;
  double p = 0.5;

  static constexpr std::string_view name = "random_posterize";
  void describe(Arguments& argument) {
    argument.required("bits", bits);
    argument("p", p);
  }
};

/// torchvision's `TrivialAugmentWide`: one of 14 colour and affine operations, of a drawn strength.
struct TrivialAugment {
  int num_magnitude_bins = 31;
  Interpolation interpolation = Interpolation::nearest;

  /// The value of the pixels that an affine operation leaves empty, for all channels or for each.
  OneOrMore<int> fill = 0;

  double p = 1;

  static constexpr std::string_view name = "trivial_augment";
  void describe(Arguments& argument) {
    argument("num_magnitude_bins", num_magnitude_bins);
    argument("interpolation", interpolation);
    argument("fill", fill);
    argument("p", p);
  }
};

/// Applies `num_ops` of the operations that `TrivialAugment` draws from, all at one strength.
struct RandAugment {
  int num_ops = 2;

  /// From 0 to `num_magnitude_bins - 1`.
  int magnitude = 9;
  int num_magnitude_bins = 31;

  Interpolation interpolation = Interpolation::nearest;
  OneOrMore<int> fill = 0;
  double p = 1;

  static constexpr std::string_view name = "rand_augment";
  void describe(Arguments& argument) {
    argument("num_ops", num_ops);
    argument("magnitude", magnitude);
    argument("num_magnitude_bins", num_magnitude_bins);
    argument("interpolation", interpolation);
    argument("fill", fill);
    argument("p", p);
  }
};

/// Overwrites a rectangle of random area and shape. It is the only op that may follow `Normalize`.
struct RandomErasing {
  double p = 0.5;

  /// The least and the greatest fraction of the image's area.
  std::array<double, 2> scale = {0.02, 0.33};

  /// The least and the greatest height over width.
  std::array<double, 2> ratio = {0.3, 3.3};

  /// For all channels or for each: a level from 0 to 255, or after `Normalize` any number. There,
  /// `"random"` draws each element from the standard normal distribution.
  NumbersOrWord value = 0;

  static constexpr std::string_view name = "random_erasing";
  void describe(Arguments& argument) {
    argument("p", p);
    argument("scale", scale);
    argument("ratio", ratio);
    argument("value", value);
  }
};

/// Computes `(x / 255 - mean) / std` in float32, and rounds it to `dtype`, to nearest even.
struct Normalize {
  /// For all channels or for each. The defaults are ImageNet's.
  OneOrMore<double> mean = {0.485, 0.456, 0.406};
  OneOrMore<double> std = {0.229, 0.224, 0.225};

  /// `float32`, `float16` or `bfloat16`.
  DType dtype = DType::float32;
  Layout layout = Layout::nchw;

  static constexpr ::std::string_view name = "normalize";
  void describe(Arguments& argument) {
    argument("mean", mean);
    argument("std", std);
    argument("dtype", dtype);
    argument("layout", layout);
  }
};

/// Turns a sound file into float32, frames x channels. The format is chosen by content.
struct DecodeAudio {
  /// Resamples to this many frames a second, as `torchaudio.functional.resample` does by default.
  /// Without it, a clip whose rate is not that of the source's first clips is a bad sample.
  std::optional<int> sample_rate{};

  /// 1 averages a clip's channels, and a larger number repeats a mono clip's. Without it, a clip
  /// whose channels are not as many as those of the source's first clips is a bad sample.
  std::optional<int> channels{};

  static constexpr std::string_view name = "decode_audio";
  void describe(Arguments& argument) {
    argument("sample_rate", sample_rate);
    argument("channels", channels);
  }
};

/// Turns a `.npy` file into the array that `numpy.load` gives.
struct DecodeNpy {
  static constexpr std::string_view name = "decode_npy";
  void describe(Arguments& /*argument*/) {}
};

/// Turns the text of one whole number into int64.
struct ParseInt {
  static constexpr std::string_view name = "parse_int";
  void describe(Arguments& /*argument*/) {}
};

/// Turns the text of one number into float32.
struct ParseFloat {
  static constexpr std::string_view name = "parse_float";
  void describe(Arguments& /*argument*/) {}
};

/// Converts as NumPy's `astype`, but a number that an integer type cannot hold is a bad sample.
struct Cast {
  DType dtype = DType::float32;

  static constexpr std::string_view name = "cast";
  void describe(Arguments& argument) { argument.required("dtype", dtype); }
};

/// Pads the end of each row's first axis to the longest in the batch. Adds the tensor
/// `NAME_length`: each row's length before padding, as int64.
struct Pad {
  double value = 0;

  /// The padded length is rounded up to a multiple of this.
  int multiple_of = 1;

  /// The padded length of every batch.
  std::optional<int> length{};

  /// Cuts a row that is longer than `length`. Without it, such a row is a bad sample.
  bool truncate = false;

  static constexpr std::string_view name = "pad";
  void describe(Arguments& argument) {
    argument("value", value);
    argument("multiple_of", multiple_of);
    argument("length", length);
    argument("truncate", truncate);
  }
};

/// Joins a batch's rows along their first axis. Adds the tensor `NAME_offsets`, of int64: row i is
/// from `offsets[i]` up to `offsets[i + 1]`.
struct Concat {
  static constexpr std::string_view name = "concat";
  void describe(Arguments& /*argument*/) {}
};

}  // namespace stoker
