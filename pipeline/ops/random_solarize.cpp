#include <cmath>

#include "pipeline/plan/field_builder.hpp"

namespace stoker {
namespace {

void compile_random_solarize(const RandomSolarize& op, FieldBuilder& field) {
  field.require_between("threshold", op.threshold, 0, 256);
  if (op.threshold > 0 && op.threshold < 1) {
    field.refuse("threshold", "it is on the scale of 0 to 255, not 0 to 1: half is 128");
  }
  const Effect effect{Effect::Form::solarize, static_cast<float>(std::ceil(op.threshold))};
  field.add_effects(op.p, 1, [=](Extent, Random&, Effects& effects) { effects.push_back(effect); });
}

}  // namespace

const OpKind<RandomSolarize> kinds::kRandomSolarize{
    .summary = "Inverts the levels from `threshold` up.",
    .compile = compile_random_solarize,
};

}  // namespace stoker
