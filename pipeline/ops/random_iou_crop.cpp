// The crop of SSD (Liu and others, 2016), with torchvision's rules.

#include "pipeline/ops/float_draws.hpp"
#include "pipeline/plan/field_builder.hpp"

namespace stoker {
namespace {

/// torchvision draws options for ever. With its defaults, one picture in 10^13 needs more than
/// this.
constexpr int kMostIouRounds = 200;
constexpr int kMostIouTrials = 1000;

float intersection_over_union(const Box& box, Rect rect) {
  const Box window{static_cast<float>(rect.x.begin), static_cast<float>(rect.y.begin),
                   static_cast<float>(rect.x.end), static_cast<float>(rect.y.end)};
  const Box both{std::max(box.left, window.left), std::max(box.top, window.top),
                 std::min(box.right, window.right), std::min(box.bottom, window.bottom)};
  return both.area() / (box.area() + window.area() - both.area());
}

/// None if the size that is drawn has the wrong shape.
std::optional<Rect> draw_iou_window(const RandomIoUCrop& op, Extent image, Random& random) {
  const std::array scales = {op.min_scale, op.max_scale};
  const int width = std::min(scaled_length(image.width, draw_factor(scales, random)), image.width);
  const int height =
      std::min(scaled_length(image.height, draw_factor(scales, random)), image.height);
  if (width == 0 || height == 0) return std::nullopt;
  const double ratio = 1.0 * width / height;
  if (ratio < op.min_aspect_ratio || ratio > op.max_aspect_ratio) return std::nullopt;
  const int left = scaled_length(image.width - width, draw_fraction(random));
  const int top = scaled_length(image.height - height, draw_fraction(random));
  return Rect{{left, left + width}, {top, top + height}};
}

void crop_to_boxes(const RandomIoUCrop& op, Geometry& image, Random& random) {
  const std::span<const Box> boxes = image.boxes();
  for (int round = 0; round < kMostIouRounds && !boxes.empty(); ++round) {
    const double least = op.sampler_options[to_size(random.below(std::ssize(op.sampler_options)))];
    if (least >= 1) return;
    for (int trial = 0; trial < op.trials; ++trial) {
      const std::optional<Rect> window = draw_iou_window(op, image.extent(), random);
      const auto overlaps = [&](const Box& box) {
        return !box.is_dropped && box.has_centre_in(*window) &&
               intersection_over_union(box, *window) >= static_cast<float>(least);
      };
      if (window && std::ranges::any_of(boxes, overlaps)) {
        image.crop_to_centres(*window);
        return;
      }
    }
  }
}

void compile_random_iou_crop(const RandomIoUCrop& op, FieldBuilder& field) {
  field.require_between("min_scale", op.min_scale, 0, 1);
  field.require_between("max_scale", op.max_scale, op.min_scale, 1);
  field.require_between("min_aspect_ratio", op.min_aspect_ratio, 0, 1e6);
  field.require_between("max_aspect_ratio", op.max_aspect_ratio, op.min_aspect_ratio, 1e6);
  if (op.sampler_options.empty()) field.refuse("sampler_options", "the list is empty");
  for (const double option : op.sampler_options) {
    field.require_between("sampler_options", option, 0, 1e6);
  }
  field.require_between("trials", op.trials, 1, kMostIouTrials);
  field.look_at_boxes(op.boxes);
  field.note_only_crops();
  field.move_pixels_to_drawn_size(
      [op](Geometry& image, Random& random) { crop_to_boxes(op, image, random); });
}

}  // namespace

const OpKind<RandomIoUCrop> kinds::kRandomIoUCrop{
    .summary = "Crops a drawn window that overlaps one of the boxes enough.",
    .traits = {.moves = OpTraits::Moves::crop_or_flip, .ragged_axes = 2, .stages = true},
    .compile = compile_random_iou_crop,
};

}  // namespace stoker
