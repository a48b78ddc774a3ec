#pragma once

// The built-in ops. Names, defaults and pixels are those of torchvision on Pillow images.

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "stoker/arguments.hpp"
#include "stoker/dtype.hpp"

namespace stoker {

enum class ImageMode : std::uint8_t { rgb, gray };
enum class Interpolation : std::uint8_t { bilinear, bicubic, nearest };

/// `channels_last` has the shape of `nchw` and the memory order of `nhwc`.
enum class Layout : std::uint8_t { nchw, nhwc, channels_last };

inline std::span<const std::string_view> names_of(ImageMode /*tag*/) {
  static constexpr auto names = std::to_array<std::string_view>({"rgb", "gray"});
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

/// Turns a file's bytes into uint8 pixels, H x W x C. The codec is chosen by content.
struct DecodeImage {
  ImageMode mode = ImageMode::rgb;

  static constexpr std::string_view name = "decode_image";
  void describe(Arguments& argument) { argument("mode", mode); }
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

}  // namespace stoker
