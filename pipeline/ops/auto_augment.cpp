// `trivial_augment`, `rand_augment` and `auto_augment`, which draw from the same operations.

#include <cmath>

#include "pipeline/ops/learned_policies.hpp"
#include "pipeline/pixels/affine.hpp"
#include "pipeline/plan/field_builder.hpp"

namespace stoker {
namespace {

using Operation = AugmentOperation;

/// The strength of each operation at the highest magnitude.
struct Strongest {
  double shear = 0;
  double translation = 0;
  /// True if `translation` is a fraction of the side, not pixels.
  bool translates_by_size = false;
  double degrees = 0;
  double enhancement = 0;
  int bits_dropped = 0;
};

constexpr Strongest kTrivialAugment = {0.99, 32, false, 135, 0.99, 6};
constexpr Strongest kRandAugment = {0.3, 150.0 / 331.0, true, 30, 0.9, 4};

class Policy {
 public:
  template <class Op>
  Policy(const Op& op, const Strongest& strongest, int bins, FieldBuilder& field)
      : strongest_(strongest),
        bins_(bins),
        version_(op.version),
        warp_(field.warp_of(op.interpolation, op.fill)) {
    field.require_between("num_magnitude_bins", bins_, 2, 1024);
    field.require_between("version", version_, 1, 2);
    for (int bin = 0; bin < bins_; ++bin) {
      const double degrees = spaced(0, strongest.degrees, bin);
      rotations_.push_back({Rotation(degrees), Rotation(-degrees)});
    }
  }

  /// Without a `magnitude`, one is drawn.
  void draw(std::optional<int> magnitude, Extent size, Random& random, Effects& effects) const {
    const auto operation =
        static_cast<Operation>(random.below(static_cast<int>(Operation::equalize) + 1));
    if (operation == Operation::identity) return;
    const bool draws_bin = !magnitude && operation <= Operation::solarize;
    const int bin = draws_bin ? static_cast<int>(random.below(bins_)) : magnitude.value_or(0);
    add(operation, bin, size, random, effects);
  }

  /// Draws only the sign.
  void add(Operation operation, int bin, Extent size, Random& random, Effects& effects) const {
    const bool has_sign = operation <= Operation::sharpness;
    const bool negative = has_sign && random.uniform() <= 0.5;
    if (has_sign && bin == 0) return;
    effects.push_back(operation <= Operation::rotate ? warp(operation, bin, negative, size)
                                                     : recolor(operation, bin, negative));
  }

 private:
  /// `torch.linspace`, which works in float32, from the nearer end.
  [[nodiscard]] double spaced(double first, double last, int bin) const {
    const auto from = static_cast<float>(first);
    const auto to = static_cast<float>(last);
    const double step = (to - from) / static_cast<float>(bins_ - 1);
    return static_cast<float>(bin < bins_ / 2 ? from + (step * bin)
                                              : to - (step * (bins_ - 1 - bin)));
  }

  [[nodiscard]] Effect warp(Operation operation, int bin, bool negative, Extent size) const {
    const double sign = negative ? -1 : 1;
    Effect effect = warp_;
    if (operation == Operation::rotate) {
      rotations_[to_size(bin)][negative ? 1 : 0].apply_to(effect, middle_of(size));
    } else if (operation <= Operation::shear_y) {
      effect.matrix[operation == Operation::shear_x ? 1 : 3] =
          sign * spaced(0, strongest_.shear, bin);
    } else {
      const bool across = operation == Operation::translate_x;
      const int unit = !strongest_.translates_by_size ? 1 : across ? size.width : size.height;
      effect.matrix[across ? 2 : 5] =
          -sign * std::floor(spaced(0, strongest_.translation * unit, bin));
      effect.filter =
          ResampleFilter::nearest;  // Every filter gives the same for a shift by whole pixels.
    }
    return effect;
  }

  [[nodiscard]] Effect recolor(Operation operation, int bin, bool negative) const {
    using Form = Effect::Form;
    const double change = spaced(0, strongest_.enhancement, bin);
    const auto factor = static_cast<float>(negative ? 1 - change : 1 + change);
    switch (operation) {
      case Operation::brightness: return {Form::brightness, factor};
      case Operation::color: return {Form::saturation, factor};
      case Operation::contrast: return {Form::contrast, factor};
      case Operation::sharpness: return {Form::sharpen, factor};
      case Operation::posterize: {
        const auto bins_a_bit = static_cast<float>((bins_ - 1.0) / strongest_.bits_dropped);
        const float bits = 8 - (static_cast<float>(bin) / bins_a_bit);
        return {Form::posterize, static_cast<float>(round_half_even(bits))};
      }
      case Operation::solarize: {
        const double threshold = version_ == 1 ? spaced(255, 0, bin) : 255 * spaced(1, 0, bin);
        return {Form::solarize, static_cast<float>(std::ceil(threshold))};
      }
      case Operation::invert: return {Form::solarize, 0};
      case Operation::autocontrast: return {Form::autocontrast};
      default: return {Form::equalize};
    }
  }

  Strongest strongest_;
  int bins_;
  int version_;
  Effect warp_;
  std::vector<std::array<Rotation, 2>> rotations_;  ///< For each bin, anticlockwise and clockwise.
};

void compile_trivial_augment(const TrivialAugment& op, FieldBuilder& field) {
  const Policy policy(op, kTrivialAugment, op.num_magnitude_bins, field);
  field.add_effects(op.p, 1, [=](Extent size, Random& random, Effects& effects) {
    policy.draw(std::nullopt, size, random, effects);
  });
}

void compile_rand_augment(const RandAugment& op, FieldBuilder& field) {
  const Policy policy(op, kRandAugment, op.num_magnitude_bins, field);
  field.require_between("num_ops", op.num_ops, 0, 100);
  field.require_between("magnitude", op.magnitude, 0, op.num_magnitude_bins - 1);
  field.add_effects(op.p, op.num_ops, [=](Extent size, Random& random, Effects& effects) {
    for (int i = 0; i < op.num_ops; ++i) policy.draw(op.magnitude, size, random, effects);
  });
}

void compile_auto_augment(const AutoAugment& op, FieldBuilder& field) {
  const Policy policy(op, kRandAugment, 10, field);
  const LearnedPolicy* const pairs = &learned_policy(op.policy);
  field.add_effects(op.p, 2, [=](Extent size, Random& random, Effects& effects) {
    for (const PolicyStep& step : (*pairs)[to_size(random.below(std::ssize(*pairs)))]) {
      if (random.uniform() < step.p) policy.add(step.operation, step.bin, size, random, effects);
    }
  });
}

}  // namespace

const OpKind<AutoAugment> kinds::kAutoAugment{
    .summary = "Two colour or affine operations from a learned policy.",
    .traits = {.moves = OpTraits::Moves::warp},
    .compile = compile_auto_augment,
};

const OpKind<TrivialAugment> kinds::kTrivialAugment{
    .summary = "torchvision's `TrivialAugmentWide`.",
    .traits = {.moves = OpTraits::Moves::warp},
    .compile = compile_trivial_augment,
};

const OpKind<RandAugment> kinds::kRandAugment{
    .summary = "Several colour and affine operations in turn.",
    .traits = {.moves = OpTraits::Moves::warp},
    .compile = compile_rand_augment,
};

}  // namespace stoker
