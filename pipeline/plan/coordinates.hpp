#pragma once

// Applies a picture's transform to boxes and keypoints. The rules are torchvision's, and so is the
// arithmetic: each motion rounds to float32.

#include <cstddef>
#include <span>

#include "pipeline/plan/transform.hpp"
#include "stoker/detection.hpp"

namespace stoker {

Box box_from(std::span<const float, 4> numbers, BoxFormat format);
std::array<float, 4> numbers_of(const Box& box, BoxFormat format);

/// Clamps the boxes to the picture, at the start and after each motion. A warp gives the box around
/// a box's four corners.
void move_boxes(const Transform& transform, std::span<Box> boxes);

/// Each point has `stride` numbers: x, y and perhaps a visibility, which is set to 0 if a window or
/// a warp leaves the point outside the picture. Points are not clamped.
void move_points(const Transform& transform, std::span<float> numbers, std::size_t stride);

}  // namespace stoker
