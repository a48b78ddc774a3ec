#include "pipeline/plan/field_builder.hpp"

namespace stoker {
namespace {

void compile_random_posterize(const RandomPosterize& op, FieldBuilder& field) {
  field.require_between("bits", op.bits, 0, 8);
  const Effect effect{Effect::Form::posterize, static_cast<float>(op.bits)};
  field.add_effects(op.p, 1, [=](Extent, Random&, Effects& effects) { effects.push_back(effect); });
}

}  // namespace

const OpKind<RandomPosterize> kinds::kRandomPosterize{
    .summary = "Keeps the highest `bits` bits of each value.",
    .compile = compile_random_posterize,
};

}  // namespace stoker
