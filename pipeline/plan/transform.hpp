#pragma once

// The seam between a picture and the fields that follow it. For each sample, the picture's field
// publishes the transform that it drew, and masks, boxes and keypoints apply it. So a follower
// knows nothing about ops, and draws no random number.

#include <array>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "base/tensor/image.hpp"
#include "stoker/image_arguments.hpp"

namespace stoker {

enum class Direction : std::uint8_t { across, down };

/// One thing that was done to a picture, which had the size `from` and then has the size `to`.
struct Motion {
  enum class Form : std::uint8_t {
    window,    ///< Keeps `rect`. Any of it outside the picture is padded as `padding` says.
    mirror,    ///< In `direction`.
    resample,  ///< Stretches the whole picture.
    warp,      ///< By `matrix`, which maps the output to the input as an `Effect`'s does.
  };

  Form form = Form::window;
  Extent from{};
  Extent to{};
  Rect rect{};
  PaddingMode padding = PaddingMode::constant;
  bool needs_centres = false;  ///< The window drops each box whose centre is outside it.
  Direction direction = Direction::across;
  std::array<double, 6> matrix{};
};

/// Everything that was done to one sample's picture, in order.
struct Transform {
  Extent original{};  ///< The size before the first motion.
  std::vector<Motion> motions{};

  [[nodiscard]] Extent size() const { return motions.empty() ? original : motions.back().to; }

  /// Whether the result is a mirror image of the original.
  [[nodiscard]] bool mirrors() const;

  /// How many columns and rows are cut off the left and the top of the result, in its own pixels.
  /// Padding counts as negative. Warps are ignored.
  [[nodiscard]] std::array<int, 2> crop_corner() const;
};

/// Throws BadData unless a picture of this size can be stretched to the transform's original.
void require_same_aspect(Extent size, const Transform& transform);

/// In pixels, where a picture spans 0 to its width and 0 to its height.
struct Box {
  float left = 0;
  float top = 0;
  float right = 0;
  float bottom = 0;

  float visible = 1;        ///< The fraction of its area that has stayed in the picture.
  bool is_dropped = false;  ///< By a window that needs centres.

  [[nodiscard]] float width() const { return right - left; }
  [[nodiscard]] float height() const { return bottom - top; }
  [[nodiscard]] float area() const { return width() * height(); }
  [[nodiscard]] bool has_centre_in(Rect rect) const;
};

/// The boxes of a sample that have not been dropped.
struct KeptRows {
  std::size_t of = 0;  ///< How many there were.
  std::vector<std::size_t> numbers{};
};

/// What a field publishes about the current sample, for the fields that follow it.
struct Leader {
  Transform transform{};

  /// Set if a user's op changed the picture's size, in a way that the transform does not tell.
  bool is_resized_by_user = false;

  /// The picture's file, unless it came as pixels, and whether `decode_image` has `exif` set.
  std::span<const std::uint8_t> file{};
  bool applies_orientation = false;

  /// Set if the source itself puts the objects on the pixels that are decoded.
  bool has_placed_objects = false;

  /// Only a field of boxes has these. Its transform is that of the picture.
  std::optional<KeptRows> rows{};

  /// For ops that look at the boxes: gives them as the transform so far has left them.
  std::function<std::span<const Box>()> boxes{};
};

}  // namespace stoker
