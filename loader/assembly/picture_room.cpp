#include "loader/assembly/picture_room.hpp"

#include <algorithm>

#include "base/system/faults.hpp"
#include "loader/collators/buffer_plan.hpp"
#include "pipeline/plan/shape_groups.hpp"

namespace stoker {
namespace {

constexpr int kTrialDraws = 64;
constexpr int kTrialSide = 4096;

/// If no op limits the pictures' size, they are taken to have this side, within so many bytes.
constexpr int kUsualSide = 1024;
constexpr std::size_t kMostGuessedBytes = std::size_t{512} << 20;

/// The objects of a picture: on average in a crowded batch, and in the fullest picture of one.
constexpr std::size_t kUsualMasks = 16;
constexpr std::size_t kManyMasks = 48;

struct PictureBound {
  Extent sides{1, 1};  ///< The greatest width and the greatest height, which may be of two.
  std::size_t pixels = 1;

  void add(Extent size) {
    sides = {std::max(sides.width, size.width), std::max(sides.height, size.height)};
    pixels = std::max(pixels, to_size(size.width) * to_size(size.height));
  }
};

Extent after_moves(const FieldPlan& field, Extent size, Place place, Geometry& geometry) {
  const auto apply = [&](const ImageSteps& steps) {
    geometry.reset(size, INT64_MAX);
    for (const GeometryStep& step : steps.geometry) {
      Random random(step.key, place.epoch, place.position);
      step.draw(geometry, random);
    }
    size = geometry.extent();
  };
  for (const ValueStep& step : field.steps) {
    if (const auto* const steps = std::get_if<ImageSteps>(&step)) apply(*steps);
  }
  if (field.image) apply(*field.image);
  return size;
}

/// `fields` are a picture, and those that lead from it to the one in question.
PictureBound try_moves(std::span<const FieldPlan* const> fields, std::span<const Extent> shapes,
                       int side) {
  PictureBound bound;
  Geometry geometry;
  for (std::size_t trial = 0; trial < std::max<std::size_t>(kTrialDraws, shapes.size()); ++trial) {
    if (!shapes.empty()) geometry.set_batch_shape(shapes[trial % shapes.size()]);
    for (Extent size : {Extent{side, side}, Extent{side, side / 2}, Extent{side / 2, side}}) {
      try {
        for (const FieldPlan* const field : fields) {
          size = after_moves(*field, size, {0, static_cast<std::int64_t>(trial)}, geometry);
        }
        bound.add(size);
      } catch (const BadData&) {  // NOLINT(bugprone-empty-catch): such a picture is a bad sample
      }
    }
  }
  return bound;
}

/// None if larger files give larger pictures.
std::optional<PictureBound> bound_of(const Plan& plan, const FieldPlan& field,
                                     std::span<const Extent> shapes) {
  std::vector<const FieldPlan*> fields = {&field};
  while (const auto leader = fields.front()->leader) {
    fields.insert(fields.begin(), &plan.fields[*leader]);
  }
  const PictureBound bound = try_moves(fields, shapes, kTrialSide);
  if (try_moves(fields, shapes, 2 * kTrialSide).pixels > 2 * bound.pixels) return std::nullopt;
  return bound;
}

std::size_t bytes_of_field(const FieldPlan& field, const PictureBound& bound, std::size_t rows) {
  std::size_t padded = bound.pixels;
  if (const auto& op = field.pad_image) {
    const auto side = [&](int largest, std::optional<int> fixed) {
      return round_up(to_size(fixed.value_or(largest)), to_size(op->multiple_of));
    };
    padded = side(bound.sides.width, op->width) * side(bound.sides.height, op->height);
  }
  // Rows that are padded or joined are held twice: at their own size, and in the tensor.
  std::size_t elements = padded + (field.pad_image ? bound.pixels : 0);
  if (field.annotation == Annotation::masks && field.sequence) {
    const std::optional<int> length = field.sequence->pad.length;
    const std::size_t masks = length ? to_size(*length) : kManyMasks;
    elements = capped_product(field.sequence->joined ? kUsualMasks : masks, padded) +
               (kUsualMasks * bound.pixels);
  } else if (const auto& shape = field.type.shape; shape && shape->rank == 3) {
    elements *= to_size(shape->extents[2] == kVaries ? 1 : shape->extents[2]);
  }
  return capped_product(rows * size_of(field.type.dtype.value_or(DType::uint8)), elements);
}

}  // namespace

PictureRoom estimate_picture_room(const PipelineSpec& spec, const Plan& plan, std::size_t rows) {
  const auto& grouping = spec.order.batch_shapes;
  const std::vector<Extent> shapes =
      grouping ? ShapeGroups(*grouping).shapes() : std::vector<Extent>();
  PictureRoom room;
  for (const FieldPlan& field : plan.fields) {
    const std::optional<Shape>& shape = field.type.shape;
    const bool is_grouped =
        grouping && shape && shape->rank == 3 && !field.sequence && shape->extents[0] == kVaries;
    const bool has_masks = field.annotation == Annotation::masks && !field.fixed;
    if (!field.pad_image && !is_grouped && !has_masks) continue;
    if (const auto bound = bound_of(plan, field, shapes)) {
      room.bytes += bytes_of_field(field, *bound, rows);
      room.pixels = std::max(room.pixels, bound->pixels);
    } else {
      PictureBound usual;
      usual.add({kUsualSide, kUsualSide});
      room.bytes += std::min(kMostGuessedBytes, bytes_of_field(field, usual, rows));
    }
  }
  return room;
}

}  // namespace stoker
