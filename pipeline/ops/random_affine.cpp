// `random_rotation` and `random_affine`. They turn in opposite directions, as torchvision's do.

#include <fmt/core.h>

#include "pipeline/pixels/affine.hpp"
#include "pipeline/plan/field_builder.hpp"

namespace stoker {
namespace {

using Bounds = std::array<double, 2>;

constexpr double kMostShear = 89;

/// One number x stands for the range from -x to x.
Bounds angles_of(std::string_view key, std::span<const double> given, double most,
                 const FieldBuilder& field) {
  if (given.size() > 2) field.refuse(key, "expected one number, or the least and the greatest");
  if (given.size() == 1) field.require_between(key, given[0], 0, most);
  const Bounds bounds =
      given.size() == 1 ? Bounds{-given[0], given[0]} : Bounds{given[0], given[1]};
  field.require_range(key, bounds, -most, most);
  return bounds;
}

std::optional<Point> centre_of(const std::vector<double>& given, const FieldBuilder& field) {
  if (given.empty()) return std::nullopt;
  if (given.size() != 2) field.refuse("center", "expected x and y");
  for (const double each : given) field.require_between("center", each, -kMaxSide, kMaxSide);
  return Point{given[0], given[1]};
}

/// torchvision draws its parameters as float32.
double draw_between(Bounds bounds, Random& random) {
  return static_cast<float>(random.uniform(bounds[0], bounds[1]));
}

void compile_random_rotation(const RandomRotation& op, FieldBuilder& field) {
  const Bounds degrees = angles_of("degrees", op.degrees.values, 360, field);
  const auto centre = centre_of(op.center, field);
  const Effect blank = field.warp_of(op.interpolation, op.fill);
  field.add_effects(op.p, 1, [=](Extent size, Random& random, Effects& effects) {
    Effect effect = blank;
    Rotation(draw_between(degrees, random)).apply_to(effect, centre.value_or(middle_of(size)));
    effects.push_back(effect);
  });
}

/// The ranges of the shears along x and y: none, one or both.
std::vector<Bounds> shears_of(const std::vector<double>& given, const FieldBuilder& field) {
  if (given.size() == 3 || given.size() > 4) field.refuse("shear", "expected 1, 2 or 4 numbers");
  if (given == std::vector<double>{0}) return {};
  const std::span all(given);
  if (given.size() < 4) return {angles_of("shear", all, kMostShear, field)};
  return {angles_of("shear", all.first(2), kMostShear, field),
          angles_of("shear", all.last(2), kMostShear, field)};
}

void compile_random_affine(const RandomAffine& op, FieldBuilder& field) {
  const Bounds degrees = angles_of("degrees", op.degrees.values, 360, field);
  for (const double fraction : op.translate) field.require_between("translate", fraction, 0, 1);
  field.require_range("scale", op.scale, 1e-2, 1e2);
  const std::vector<Bounds> shears = shears_of(op.shear.values, field);
  const auto centre = centre_of(op.center, field);
  const Effect blank = field.warp_of(op.interpolation, op.fill);
  field.add_effects(op.p, 1, [=](Extent size, Random& random, Effects& effects) {
    const auto shift = [&](double most) {
      return static_cast<double>(round_half_even(draw_between({-most, most}, random)));
    };
    Affine affine{.degrees = draw_between(degrees, random)};
    if (op.translate != Bounds{0, 0}) {
      affine.shift.x = shift(op.translate[0] * size.width);
      affine.shift.y = shift(op.translate[1] * size.height);
    }
    if (op.scale != Bounds{1, 1}) affine.scale = draw_between(op.scale, random);
    if (!shears.empty()) affine.shear.x = draw_between(shears[0], random);
    if (shears.size() > 1) affine.shear.y = draw_between(shears[1], random);
    Effect effect = blank;
    affine.apply_to(effect, centre.value_or(middle_of(size)));
    effects.push_back(effect);
  });
}

}  // namespace

const OpKind<RandomRotation> kinds::kRandomRotation{
    .summary = "Rotates anticlockwise by a uniformly drawn angle.",
    .traits = {.moves = OpTraits::Moves::warp},
    .compile = compile_random_rotation,
};

const OpKind<RandomAffine> kinds::kRandomAffine{
    .summary = "Rotates, shifts, scales and shears by uniformly drawn amounts.",
    .traits = {.moves = OpTraits::Moves::warp},
    .compile = compile_random_affine,
};

}  // namespace stoker
