#pragma once

// The built-in ops for object detection: those that make a field's numbers follow its picture, and
// the image ops of torchvision's detection recipes, with its arguments.

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "stoker/arguments.hpp"
#include "stoker/image_arguments.hpp"
#include "stoker/sources.hpp"

namespace stoker {

/// The meaning of a box's four numbers: two corners, the top left corner and the size, the centre
/// and the size, or two corners with y first.
enum class BoxFormat : std::uint8_t { xyxy, xywh, cxcywh, yxyx };

inline std::span<const std::string_view> names_of(BoxFormat /*tag*/) {
  static constexpr auto names = std::to_array<std::string_view>({"xyxy", "xywh", "cxcywh", "yxyx"});
  return names;
}

/// Reads a field as boxes, and moves them with the picture that it follows. Gives float32, boxes x
/// 4. Boxes are clamped to the picture. One that is left too small is dropped, and so is its row in
/// every field that follows this one.
struct AsBoxes {
  BoxFormat format = BoxFormat::xyxy;  ///< Of the input.

  /// The least width and height, and the least area, in pixels of the final picture.
  double min_size = 1;
  double min_area = 1;

  /// The least fraction of a box's area that crops and warps must leave inside the picture.
  double min_visibility = 0;

  /// Whether the input is in fractions of the picture's width and height, instead of pixels.
  bool normalized = false;

  BoxFormat output = BoxFormat::xyxy;
  bool normalize_output = false;

  /// A picture with an EXIF orientation is a bad sample unless this names the view that is decoded.
  /// It does not apply to `Coco` and `Yolo`, which have their own, nor to a field that follows
  /// boxes.
  DrawnOn drawn_on = DrawnOn::automatic;

  static constexpr std::string_view name = "as_boxes";
  void describe(Arguments& argument) {
    argument("format", format);
    argument("min_size", min_size);
    argument("min_area", min_area);
    argument("min_visibility", min_visibility);
    argument("normalized", normalized);
    argument("output", output);
    argument("normalize_output", normalize_output);
    argument("drawn_on", drawn_on);
  }
};

/// Reads a field as points, and moves them with the picture. Gives float32. The last axis holds x
/// and y, and may hold a visibility, which becomes 0 when the point leaves the picture.
struct AsKeypoints {
  /// The points that change places when the picture is mirrored, such as `{{1, 2}, {3, 4}}`.
  std::vector<std::vector<int>> flip_pairs{};

  /// For input that is a flat list: the points of one object and the numbers in each, as `{17, 3}`.
  std::vector<int> shape{};

  /// Whether the input is in fractions of the picture's width and height, instead of pixels.
  bool normalized = false;

  DrawnOn drawn_on = DrawnOn::automatic;  ///< As in `AsBoxes`.

  /// Whether some points are left or right ones. If so, a picture that flips needs `flip_pairs`.
  bool has_sides = true;

  /// Whether the field has a row for each of the picture's boxes, if there is a field of those. It
  /// must then follow the boxes, and not the picture.
  bool per_box = true;

  static constexpr std::string_view name = "as_keypoints";
  void describe(Arguments& argument) {
    argument("flip_pairs", flip_pairs);
    argument("shape", shape);
    argument("normalized", normalized);
    argument("drawn_on", drawn_on);
    argument("has_sides", has_sides);
    argument("per_box", per_box);
  }
};

/// Reads a field as a mask for each object, objects x height x width, and moves them with the
/// picture.
struct AsMasks {
  /// Resizes as torchvision's `NEAREST_EXACT`. The default is its `NEAREST`, which it uses for
  /// masks although that shifts them by up to half a pixel of the input.
  bool nearest_exact = false;

  DrawnOn drawn_on = DrawnOn::automatic;  ///< As in `AsBoxes`.
  bool per_box = true;                    ///< As in `AsKeypoints`.

  static constexpr std::string_view name = "as_masks";
  void describe(Arguments& argument) {
    argument("nearest_exact", nearest_exact);
    argument("drawn_on", drawn_on);
    argument("per_box", per_box);
  }
};

/// Resizes so that the shorter side has a length drawn from `min_size`.
struct RandomShortestSize {
  OneOrMore<int> min_size{};

  /// The most that the longer side may reach.
  std::optional<int> max_size{};

  Interpolation interpolation = Interpolation::bilinear;

  static constexpr std::string_view name = "random_shortest_size";
  void describe(Arguments& argument) {
    argument.required("min_size", min_size);
    argument("max_size", max_size);
    argument("interpolation", interpolation);
  }
};

/// Resizes to fit `target_size`, times a uniformly drawn factor.
struct ScaleJitter {
  /// One number, or `{width, height}`, which is the order in which torchvision uses them.
  OneOrMore<int> target_size{};

  std::array<double, 2> scale_range = {0.1, 2.0};
  Interpolation interpolation = Interpolation::bilinear;

  static constexpr std::string_view name = "scale_jitter";
  void describe(Arguments& argument) {
    argument.required("target_size", target_size);
    argument("scale_range", scale_range);
    argument("interpolation", interpolation);
  }
};

/// Crops a side that is longer than `size` at a drawn place, and pads the end of one that is
/// shorter.
struct FixedSizeCrop {
  Size size{};
  OneOrMore<int> fill = 0;
  PaddingMode padding_mode = PaddingMode::constant;

  static constexpr std::string_view name = "fixed_size_crop";
  void describe(Arguments& argument) {
    argument.required("size", size);
    argument("fill", fill);
    argument("padding_mode", padding_mode);
  }
};

/// Puts the image at a drawn place on a larger canvas.
struct RandomZoomOut {
  OneOrMore<int> fill = 0;

  /// The least and the greatest ratio of the canvas's sides to the image's.
  std::array<double, 2> side_range = {1.0, 4.0};

  double p = 0.5;

  static constexpr std::string_view name = "random_zoom_out";
  void describe(Arguments& argument) {
    argument("fill", fill);
    argument("side_range", side_range);
    argument("p", p);
  }
};

/// SSD's crop: draws windows until one overlaps a box enough. Boxes whose centres are outside the
/// window are dropped. A picture with no box is not cropped.
struct RandomIoUCrop {
  /// The window's sides, as fractions of the picture's.
  double min_scale = 0.3;
  double max_scale = 1;

  /// The window's width over its height.
  double min_aspect_ratio = 0.5;
  double max_aspect_ratio = 2;

  /// The least intersection over union is drawn from these. 1 leaves the picture as it is.
  std::vector<double> sampler_options = {0.0, 0.1, 0.3, 0.5, 0.7, 0.9, 1.0};

  /// How many windows are tried before another option is drawn.
  int trials = 40;

  /// The field with the boxes. It is needed only if several fields of boxes follow the picture.
  std::optional<std::string> boxes{};

  static constexpr std::string_view name = "random_iou_crop";
  void describe(Arguments& argument) {
    argument("min_scale", min_scale);
    argument("max_scale", max_scale);
    argument("min_aspect_ratio", min_aspect_ratio);
    argument("max_aspect_ratio", max_aspect_ratio);
    argument("sampler_options", sampler_options);
    argument("trials", trials);
    argument("boxes", boxes);
  }
};

/// SSD's colour changes. Each of these four, and a shuffle of the channels, has probability `p`.
/// The ranges are as in `ColorJitter`.
struct RandomPhotometricDistort {
  std::array<double, 2> brightness = {0.875, 1.125};
  std::array<double, 2> contrast = {0.5, 1.5};
  std::array<double, 2> saturation = {0.5, 1.5};
  std::array<double, 2> hue = {-0.05, 0.05};
  double p = 0.5;

  static constexpr std::string_view name = "random_photometric_distort";
  void describe(Arguments& argument) {
    argument("brightness", brightness);
    argument("contrast", contrast);
    argument("saturation", saturation);
    argument("hue", hue);
    argument("p", p);
  }
};

}  // namespace stoker
