// timm's RandAugment. Unlike torchvision's, its magnitude is continuous and may be noisy, and each
// operation that it draws may be skipped.

#include <algorithm>
#include <cmath>

#include "pipeline/pixels/affine.hpp"
#include "pipeline/plan/field_builder.hpp"

namespace stoker {
namespace {

/// In timm's order.
enum class TimmOperation : std::uint8_t {
  autocontrast,
  equalize,
  invert,
  rotate,
  posterize,
  solarize,
  solarize_add,
  color,
  contrast,
  brightness,
  sharpness,
  shear_x,
  shear_y,
  translate_x,
  translate_y,
};

class TimmPolicy {
 public:
  TimmPolicy(const TimmRandAugment& op, FieldBuilder& field)
      : op_(op),
        warp_(field.warp_of(Interpolation::nearest, op.fill)),
        filters_(field.filters_of(op.interpolation)) {}

  void draw(Extent size, Random& random, Effects& effects) const {
    constexpr int kCount = static_cast<int>(TimmOperation::translate_y) + 1;
    const auto operation = static_cast<TimmOperation>(random.below(kCount));
    if (op_.op_p < 1 && random.uniform() >= op_.op_p) return;
    const double strength = draw_magnitude(random) / 10;
    const bool warps = operation == TimmOperation::rotate || operation >= TimmOperation::shear_x;
    effects.push_back(warps ? warp(operation, strength, size, random)
                            : recolor(operation, strength, random));
  }

 private:
  static double with_sign(double amount, Random& random) {
    return random.uniform() > 0.5 ? -amount : amount;
  }

  double draw_magnitude(Random& random) const {
    double magnitude = op_.magnitude;
    if (op_.uniform_magnitude) {
      magnitude = random.uniform(0, magnitude);
    } else if (op_.magnitude_std > 0) {
      magnitude = random.normal(magnitude, op_.magnitude_std);
    }
    return std::clamp(magnitude, 0.0, op_.magnitude_max);
  }

  Effect warp(TimmOperation operation, double strength, Extent size, Random& random) const {
    const double amount = with_sign(strength, random);
    Effect effect = warp_;
    switch (operation) {
      case TimmOperation::shear_x: effect.matrix[1] = amount * 0.3; break;
      case TimmOperation::shear_y: effect.matrix[3] = amount * 0.3; break;
      case TimmOperation::translate_x: effect.matrix[2] = amount * 0.45 * size.width; break;
      case TimmOperation::translate_y: effect.matrix[5] = amount * 0.45 * size.height; break;
      default: Rotation(amount * 30).apply_to(effect, middle_of(size));
    }
    effect.filter = filters_.draw(random);
    return effect;
  }

  Effect recolor(TimmOperation operation, double strength, Random& random) const {
    using Form = Effect::Form;
    const auto steps = [&](double most, double limit) {
      return static_cast<float>(std::min(std::floor(strength * most), limit));
    };
    const auto factor = [&] {
      return static_cast<float>(op_.increasing
                                    ? std::max(0.1, 1 + with_sign(strength * 0.9, random))
                                    : (strength * 1.8) + 0.1);
    };
    switch (operation) {
      case TimmOperation::autocontrast: return {Form::autocontrast};
      case TimmOperation::equalize: return {Form::equalize};
      case TimmOperation::invert: return {Form::solarize, 0};
      case TimmOperation::posterize:
        return {Form::posterize, op_.increasing ? 4 - steps(4, 4) : steps(4, 8)};
      case TimmOperation::solarize:
        return {Form::solarize, op_.increasing ? 256 - steps(256, 256) : steps(256, 256)};
      case TimmOperation::solarize_add: return {Form::lighten_darks, steps(110, 128)};
      case TimmOperation::color: return {Form::saturation, factor()};
      case TimmOperation::contrast: return {Form::contrast, factor()};
      case TimmOperation::brightness: return {Form::brightness, factor()};
      default: return {Form::sharpen, factor()};
    }
  }

  TimmRandAugment op_;
  Effect warp_;
  FilterChoice filters_;
};

void compile_timm_rand_augment(const TimmRandAugment& op, FieldBuilder& field) {
  field.require_between("num_ops", op.num_ops, 0, 100);
  field.require_between("magnitude", op.magnitude, 0, 100);
  field.require_between("magnitude_std", op.magnitude_std, 0, 100);
  field.require_between("magnitude_max", op.magnitude_max, 0, 100);
  field.require_between("op_p", op.op_p, 0, 1);
  if (op.uniform_magnitude && op.magnitude_std > 0) {
    field.refuse("magnitude_std", "it has no meaning with uniform_magnitude; leave it out");
  }
  // This refuses a filter that cannot warp.
  if (op.interpolation != Interpolation::random) field.warp_of(op.interpolation, op.fill);
  const TimmPolicy policy(op, field);
  field.add_effects(op.p, op.num_ops, [=](Extent size, Random& random, Effects& effects) {
    for (int i = 0; i < op.num_ops; ++i) policy.draw(size, random, effects);
  });
}

}  // namespace

const OpKind<TimmRandAugment> kinds::kTimmRandAugment{
    .summary = "timm's RandAugment: several colour and affine operations, of a noisy magnitude.",
    .traits = {.moves = OpTraits::Moves::warp},
    .compile = compile_timm_rand_augment,
};

}  // namespace stoker
