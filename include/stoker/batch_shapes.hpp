#pragma once

// Batches of pictures that differ in size: padding them, and grouping them by aspect ratio.

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "stoker/arguments.hpp"
#include "stoker/image_arguments.hpp"

namespace stoker {

/// Makes each step's batches from pictures of similar aspect ratio. A picture joins the group whose
/// ratio is nearest to its own. Give at most one of `resolution`, `shapes` and `ratios`. With none,
/// the groups are the eight of torchvision's detection recipes.
struct BatchShapes {
  /// Makes shapes of up to this many pixels squared, whose sides are multiples of `multiple_of`,
  /// and whose longer side is at most `max_ratio` times the shorter.
  std::optional<int> resolution{};
  int multiple_of = 64;
  double max_ratio = 4;

  /// The groups' shapes, each as `{height, width}`.
  std::vector<std::array<int, 2>> shapes{};

  /// The groups' widths over heights, for pictures that `PadImage` pads.
  std::vector<double> ratios{};

  /// The field whose pictures decide. Empty means the first with `ResizeToBatchShape` or
  /// `PadImage`.
  std::string field{};

  /// The two columns that hold each picture's height and width. Empty means that the files' headers
  /// are read, once.
  std::vector<std::string> sizes{};

  /// A group with fewer of the source's samples is dissolved, and they join the nearest others.
  std::int64_t min_samples = 1;

  /// Describes every member except `shapes`, which is not a plain argument.
  void describe(Arguments& argument) {
    argument("resolution", resolution);
    argument("multiple_of", multiple_of);
    argument("max_ratio", max_ratio);
    argument("ratios", ratios);
    argument("field", field);
    argument("sizes", sizes);
    argument("min_samples", min_samples);
  }
};

enum class CropPosition : std::uint8_t { center, random };

inline std::span<const std::string_view> names_of(CropPosition /*tag*/) {
  static constexpr auto names = std::to_array<std::string_view>({"center", "random"});
  return names;
}

/// Resizes a picture so that it just covers the shape of its group in `BatchShapes`, and crops it
/// to that shape.
struct ResizeToBatchShape {
  Interpolation interpolation = Interpolation::bilinear;
  CropPosition crop = CropPosition::center;

  static constexpr std::string_view name = "resize_to_batch_shape";
  void describe(Arguments& argument) {
    argument("interpolation", interpolation);
    argument("crop", crop);
  }
};

/// Pads each picture below and on the right, to the largest height and width in the batch. Adds the
/// tensor `NAME_size`: each picture's height and width before padding, as int64. Masks that follow
/// the field are padded alike, with their `fill`.
struct PadImage {
  /// The padding's value, after `Normalize`. By default 0, or the `fill` of a field that follows.
  std::optional<double> value{};

  /// The padded height and width are rounded up to a multiple of this.
  int multiple_of = 1;

  /// The padded height or width of every batch. A larger picture is a bad sample.
  std::optional<int> height{};
  std::optional<int> width{};

  static constexpr std::string_view name = "pad_image";
  void describe(Arguments& argument) {
    argument("value", value);
    argument("multiple_of", multiple_of);
    argument("height", height);
    argument("width", width);
  }
};

/// In a field that follows a picture, gives the six int64 that SDXL is conditioned on: the
/// picture's original height and width, the top and left of its crop, and its final height and
/// width. The field needs no column.
struct SizeAndCrop {
  static constexpr std::string_view name = "size_and_crop";
  void describe(Arguments& /*argument*/) {}
};

}  // namespace stoker
