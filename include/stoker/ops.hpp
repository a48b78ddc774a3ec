#pragma once

// The built-in ops. For images, names, defaults and pixels are those of torchvision on Pillow
// images; `RandomFlip` is its `RandomHorizontalFlip`, and `TrivialAugment` its
// `TrivialAugmentWide`. Image ops take what `DecodeImage` gives, or any tensor of height x width
// (x channels).

#include <array>
#include <optional>
#include <string_view>
#include <vector>

#include "stoker/arguments.hpp"
#include "stoker/augmentations.hpp"
#include "stoker/detection.hpp"
#include "stoker/dtype.hpp"
#include "stoker/image_arguments.hpp"

namespace stoker {

/// Turns a file's bytes into pixels, H x W x C. The codec is chosen by content.
struct DecodeImage {
  ImageMode mode = ImageMode::rgb;

  /// Turns the picture upright as its EXIF orientation says, before any other op.
  bool exif = false;

  /// Makes a bad sample of any file that is damaged, or that Pillow might read differently.
  bool strict = false;

  static constexpr std::string_view name = "decode_image";
  void describe(Arguments& argument) {
    argument("mode", mode);
    argument("exif", exif);
    argument("strict", strict);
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

  PaddingMode padding_mode = PaddingMode::constant;

  static constexpr std::string_view name = "random_crop";
  void describe(Arguments& argument) {
    argument.required("size", size);
    argument("padding", padding);
    argument("pad_if_needed", pad_if_needed);
    argument("fill", fill);
    argument("padding_mode", padding_mode);
  }
};

/// torchvision's `Pad`: adds pixels around the image. The arguments are as in `RandomCrop`.
struct PadEdges {
  OneOrMore<int> padding{};
  OneOrMore<int> fill = 0;
  PaddingMode padding_mode = PaddingMode::constant;

  static constexpr std::string_view name = "pad_edges";
  void describe(Arguments& argument) {
    argument.required("padding", padding);
    argument("fill", fill);
    argument("padding_mode", padding_mode);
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

/// Replaces each level from 0 to 255 with its entry in a table. It takes the place of `Normalize`
/// where that formula is not the one wanted.
struct MapLevels {
  /// 256 numbers for all channels, or 256 for each channel in turn.
  std::vector<double> table{};

  DType dtype = DType::float32;
  Layout layout = Layout::nchw;

  static constexpr std::string_view name = "map_levels";
  void describe(Arguments& argument) {
    argument.required("table", table);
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
