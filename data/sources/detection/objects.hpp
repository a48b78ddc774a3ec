#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/tensor/image.hpp"

namespace stoker::detection {

/// Left, top, right and bottom.
using Corners = std::array<float, 4>;

/// x, y and visibility, which is 0 for a point that is not labelled.
using Keypoint = std::array<float, 3>;

/// The objects in one picture, where they were drawn.
struct Objects {
  std::vector<std::int64_t> labels{};
  std::vector<std::int64_t> crowd{};
  std::vector<float> areas{};
  std::vector<Corners> boxes{};

  /// The same number for each object.
  std::vector<Keypoint> keypoints{};

  /// The size that the annotations give for the picture.
  std::optional<Extent> size{};

  /// Whether coordinates are fractions of the picture's width and height, and not pixels.
  bool are_fractions = false;

  /// If not empty, why that column cannot be given. The others still can.
  std::string flaw_of_boxes{};
  std::string flaw_of_keypoints{};
};

}  // namespace stoker::detection
