// `as_boxes`, `as_keypoints` and `as_masks`.

#include <algorithm>

#include "base/text/text.hpp"
#include "pipeline/plan/field_builder.hpp"

namespace stoker {
namespace {

constexpr int kMostKeypoints = 1 << 20;

[[noreturn]] void refuse_input(const FieldBuilder& field, std::string_view need) {
  field.refuse("", fmt::format("it needs {}, and the value is {}", need, to_string(field.type())));
}

void compile_as_boxes(const AsBoxes& op, FieldBuilder& field) {
  field.require_leader(/*places_points=*/true);
  field.require_tensor();
  field.require_between("min_size", op.min_size, 0, kMaxSide);
  field.require_between("min_area", op.min_area, 0, 1e15);
  field.require_between("min_visibility", op.min_visibility, 0, 1);
  if (const std::optional<Shape>& shape = field.type().shape) {
    const int last = shape->extents[std::max(shape->rank, 1U) - 1];
    const bool fits = shape->rank == 1 ? last == kVaries || last % 4 == 0
                                       : shape->rank == 2 && (last == kVaries || last == 4);
    if (!fits) refuse_input(field, "four numbers for each box");
  }
  // Those who know COCO's or YOLO's files tend to name the format that is written there.
  const Column* const column = field.unchanged_column();
  if (column != nullptr && column->has_corners && op.format != BoxFormat::xyxy) {
    field.refuse("format",
                 R"(the source has already turned its boxes into "xyxy", so leave it out )"
                 R"((the key "output" chooses the result's format))");
  }
  field.follow_with(BoxStep{op}, Annotation::boxes,
                    {true, DType::float32, Shape::of({kVaries, 4})});
}

/// The shape that `as_keypoints` gives, as far as that is known before any sample is read.
std::optional<Shape> shape_of_keypoints(const AsKeypoints& op, const FieldBuilder& field) {
  if (!op.shape.empty()) {
    if (op.shape.size() != 2 || (op.shape[1] != 2 && op.shape[1] != 3)) {
      field.refuse("shape", "expected the number of points, and then 2 or 3");
    }
    field.require_between("shape", op.shape[0], 1, kMostKeypoints);
    return Shape::of({kVaries, op.shape[0], op.shape[1]});
  }
  const std::optional<Shape>& shape = field.type().shape;
  if (!shape) return std::nullopt;
  const int last = shape->rank < 2 ? 0 : shape->extents[shape->rank - 1];
  if (last != 2 && last != 3 && last != kVaries) {
    refuse_input(field, R"(points of 2 or 3 numbers, or else the key "shape")");
  }
  return shape;
}

void check_flip_pairs(const AsKeypoints& op, const std::optional<Shape>& shape,
                      const FieldBuilder& field) {
  const int points = shape ? shape->extents[shape->rank - 2] : kVaries;
  std::vector<int> named;
  for (const std::vector<int>& pair : op.flip_pairs) {
    if (pair.size() != 2) field.refuse("flip_pairs", "expected pairs, such as [[1, 2], [3, 4]]");
    for (const int point : pair) {
      field.require_between("flip_pairs", point, 0,
                            (points == kVaries ? kMostKeypoints : points) - 1);
      named.push_back(point);
    }
  }
  std::ranges::sort(named);
  if (const auto twice = std::ranges::adjacent_find(named); twice != named.end()) {
    field.refuse("flip_pairs", fmt::format("point {} is there twice", *twice));
  }
}

/// The pairs that the source gives for a column of this many points.
std::vector<std::vector<int>> pairs_of_column(const Column& column, int points,
                                              const FieldBuilder& field) {
  const std::vector<std::int32_t>& mirrored = column.mirrored_points;
  std::vector<std::vector<int>> pairs;
  for (int point = 0; point < std::ssize(mirrored); ++point) {
    const int other = mirrored[to_size(point)];
    if (std::ssize(mirrored) != points || other < 0 || other >= points ||
        mirrored[to_size(other)] != point) {
      field.refuse("flip_pairs",
                   fmt::format("the picture is flipped, and the dataset's flip_idx does not give "
                               "each of the {} points a partner or itself; correct that, or name "
                               "the pairs here",
                               points));
    }
    if (point < other) pairs.push_back({point, other});
  }
  return pairs;
}

/// Without pairs, a mirrored left eye would be labelled as the right one, and no model notices.
std::vector<std::vector<int>> pairs_to_swap(const AsKeypoints& op,
                                            const std::optional<Shape>& shape,
                                            const FieldBuilder& field) {
  if (!op.flip_pairs.empty()) {
    if (op.has_sides) return op.flip_pairs;
    field.refuse("has_sides", "it is false, and flip_pairs names points that have sides");
  }
  const int points = shape ? shape->extents[shape->rank - 2] : kVaries;
  const bool has_one_point = points == 1 || (shape && shape->rank == 2 && field.follows_boxes());
  if (!op.has_sides || has_one_point || !field.leader_flips()) return {};
  const Column* const column = field.unchanged_column();
  if (column != nullptr && !column->mirrored_points.empty()) {
    return pairs_of_column(*column, points, field);
  }
  field.refuse("flip_pairs",
               "the picture is flipped, so name the left and right points that change places, as "
               "in [[1, 2], [3, 4]]; if there are none, set has_sides to false");
}

void compile_as_keypoints(const AsKeypoints& op, FieldBuilder& field) {
  field.require_leader(/*places_points=*/true);
  field.require_tensor();
  const std::optional<Shape> shape = shape_of_keypoints(op, field);
  check_flip_pairs(op, shape, field);
  KeypointStep step{op};
  step.op.flip_pairs = pairs_to_swap(op, shape, field);
  field.follow_with(std::move(step), Annotation::keypoints,
                    field.with_rows_dropped({true, DType::float32, shape}));
}

void compile_as_masks(const AsMasks& op, FieldBuilder& field) {
  field.require_leader(/*places_points=*/false);
  field.require_tensor();
  const ValueType& type = field.type();
  if (type.shape && type.shape->rank != 3) refuse_input(field, "[objects, height, width]");
  if (type.dtype.value_or(DType::uint8) != DType::uint8) {
    refuse_input(field, "uint8 (put a cast before it)");
  }
  const int objects = type.shape ? type.shape->extents[0] : kVaries;
  const Extent size = field.leader_size().value_or(Extent{kVaries, kVaries});
  field.follow_with(
      MaskStep{op, static_cast<std::uint8_t>(field.own_fill())}, Annotation::masks,
      field.with_rows_dropped({true, DType::uint8, Shape::of({objects, size.height, size.width})}));
}

}  // namespace

const OpKind<AsBoxes> kinds::kAsBoxes{
    .summary = "Moves boxes with the picture that they follow, and drops those that vanish.",
    .traits = {.follows = OpTraits::Follows::boxes, .ragged_axes = 2},
    .compile = compile_as_boxes,
};

const OpKind<AsKeypoints> kinds::kAsKeypoints{
    .summary = "Moves points with the picture that they follow.",
    .traits = {.follows = OpTraits::Follows::keypoints, .ragged_axes = 2},
    .compile = compile_as_keypoints,
};

const OpKind<AsMasks> kinds::kAsMasks{
    .summary = "Moves a mask for each object with the picture that they follow.",
    .traits = {.follows = OpTraits::Follows::masks, .ragged_axes = 3},
    .compile = compile_as_masks,
};

}  // namespace stoker
