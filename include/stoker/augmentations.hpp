#pragma once

// The built-in ops that change colours, warp or erase. They take uint8 pixels of 1 or 3 channels.
// `p` is the probability that the op is applied to a sample.

#include <array>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "stoker/arguments.hpp"
#include "stoker/image_arguments.hpp"

namespace stoker {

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

/// Replaces each value v with 255 - v.
struct RandomInvert {
  double p = 0.5;

  static constexpr std::string_view name = "random_invert";
  void describe(Arguments& argument) { argument("p", p); }
};

/// Stretches each channel so that its values run from 0 to 255.
struct RandomAutocontrast {
  double p = 0.5;

  static constexpr std::string_view name = "random_autocontrast";
  void describe(Arguments& argument) { argument("p", p); }
};

/// Flattens each channel's histogram.
struct RandomEqualize {
  double p = 0.5;

  static constexpr std::string_view name = "random_equalize";
  void describe(Arguments& argument) { argument("p", p); }
};

/// Sharpens by a factor: 0 smooths, 1 changes nothing, and 2 sharpens.
struct RandomAdjustSharpness {
  double sharpness_factor = 1;
  double p = 0.5;

  static constexpr std::string_view name = "random_adjust_sharpness";
  void describe(Arguments& argument) {
    argument.required("sharpness_factor", sharpness_factor);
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

  /// Whether to match `torchvision.transforms` (1) or its `v2`, which rounds some thresholds for
  /// solarizing to the next level.
  int version = 2;

  static constexpr std::string_view name = "trivial_augment";
  void describe(Arguments& argument) {
    argument("num_magnitude_bins", num_magnitude_bins);
    argument("interpolation", interpolation);
    argument("fill", fill);
    argument("p", p);
    argument("version", version);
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
  int version = 2;

  static constexpr std::string_view name = "rand_augment";
  void describe(Arguments& argument) {
    argument("num_ops", num_ops);
    argument("magnitude", magnitude);
    argument("num_magnitude_bins", num_magnitude_bins);
    argument("interpolation", interpolation);
    argument("fill", fill);
    argument("p", p);
    argument("version", version);
  }
};

/// timm's RandAugment. Its configuration "rand-m9-mstd0.5-inc1" is `magnitude` 9, `magnitude_std`
/// 0.5 and `increasing`.
struct TimmRandAugment {
  int num_ops = 2;

  /// 10 is the usual full strength. Each operation adds normal noise of `magnitude_std`, or with
  /// `uniform_magnitude` draws from 0 up to this, and then keeps within 0 and `magnitude_max`.
  double magnitude = 10;
  double magnitude_std = 0;
  bool uniform_magnitude = false;
  double magnitude_max = 10;

  /// Makes every operation change the image more as the magnitude grows.
  bool increasing = false;

  /// The probability that an operation which has been drawn is applied.
  double op_p = 0.5;

  Interpolation interpolation = Interpolation::random;
  OneOrMore<int> fill = 128;
  double p = 1;

  static constexpr std::string_view name = "timm_rand_augment";
  void describe(Arguments& argument) {
    argument("num_ops", num_ops);
    argument("magnitude", magnitude);
    argument("magnitude_std", magnitude_std);
    argument("uniform_magnitude", uniform_magnitude);
    argument("magnitude_max", magnitude_max);
    argument("increasing", increasing);
    argument("op_p", op_p);
    argument("interpolation", interpolation);
    argument("fill", fill);
    argument("p", p);
  }
};

/// Draws one of a policy's 25 pairs of operations, and applies each with its own probability.
struct AutoAugment {
  enum class Policy : std::uint8_t { imagenet, cifar10, svhn };

  Policy policy = Policy::imagenet;
  Interpolation interpolation = Interpolation::nearest;
  OneOrMore<int> fill = 0;
  double p = 1;
  int version = 2;

  static constexpr std::string_view name = "auto_augment";
  void describe(Arguments& argument) {
    argument("policy", policy);
    argument("interpolation", interpolation);
    argument("fill", fill);
    argument("p", p);
    argument("version", version);
  }
};

inline std::span<const std::string_view> names_of(AutoAugment::Policy /*tag*/) {
  static constexpr auto names = std::to_array<std::string_view>({"imagenet", "cifar10", "svhn"});
  return names;
}

/// Rotates anticlockwise by a uniformly drawn angle, and keeps the image's size.
struct RandomRotation {
  /// The least and the greatest angle. One number x means `{-x, x}`.
  OneOrMore<double> degrees{};

  Interpolation interpolation = Interpolation::nearest;

  /// `{x, y}` from the top left corner. Empty means the middle of the image.
  std::vector<double> center{};

  OneOrMore<int> fill = 0;
  double p = 1;

  static constexpr std::string_view name = "random_rotation";
  void describe(Arguments& argument) {
    argument.required("degrees", degrees);
    argument("interpolation", interpolation);
    argument("center", center);
    argument("fill", fill);
    argument("p", p);
  }
};

/// Rotates clockwise, shifts, scales and shears by uniformly drawn amounts, and keeps the size.
struct RandomAffine {
  OneOrMore<double> degrees{};

  /// The greatest shifts, as fractions of the width and of the height.
  std::array<double, 2> translate = {0, 0};

  /// The least and the greatest factor.
  std::array<double, 2> scale = {1, 1};

  /// A range of angles along x, given as `degrees` is. Two more numbers give a range along y.
  OneOrMore<double> shear = 0;

  Interpolation interpolation = Interpolation::nearest;
  OneOrMore<int> fill = 0;
  std::vector<double> center{};
  double p = 1;

  static constexpr std::string_view name = "random_affine";
  void describe(Arguments& argument) {
    argument.required("degrees", degrees);
    argument("translate", translate);
    argument("scale", scale);
    argument("shear", shear);
    argument("interpolation", interpolation);
    argument("fill", fill);
    argument("center", center);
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

}  // namespace stoker
