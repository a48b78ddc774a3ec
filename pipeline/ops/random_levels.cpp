// The colour ops that have no random parameter besides whether they are applied.

#include "pipeline/plan/field_builder.hpp"

namespace stoker {
namespace {

void add_with_probability(double p, const Effect& effect, FieldBuilder& field) {
  field.add_effects(p, 1, [=](Extent, Random&, Effects& effects) { effects.push_back(effect); });
}

void compile_random_invert(const RandomInvert& op, FieldBuilder& field) {
  add_with_probability(op.p, {Effect::Form::solarize, 0}, field);
}

void compile_random_autocontrast(const RandomAutocontrast& op, FieldBuilder& field) {
  add_with_probability(op.p, {Effect::Form::autocontrast}, field);
}

void compile_random_equalize(const RandomEqualize& op, FieldBuilder& field) {
  add_with_probability(op.p, {Effect::Form::equalize}, field);
}

void compile_random_adjust_sharpness(const RandomAdjustSharpness& op, FieldBuilder& field) {
  field.require_between("sharpness_factor", op.sharpness_factor, 0, 1000);
  add_with_probability(op.p, {Effect::Form::sharpen, static_cast<float>(op.sharpness_factor)},
                       field);
}

}  // namespace

const OpKind<RandomInvert> kinds::kRandomInvert{
    .summary = "Inverts every level.",
    .compile = compile_random_invert,
};

const OpKind<RandomAutocontrast> kinds::kRandomAutocontrast{
    .summary = "Stretches each channel to all the levels.",
    .compile = compile_random_autocontrast,
};

const OpKind<RandomEqualize> kinds::kRandomEqualize{
    .summary = "Flattens each channel's histogram.",
    .compile = compile_random_equalize,
};

const OpKind<RandomAdjustSharpness> kinds::kRandomAdjustSharpness{
    .summary = "Sharpens, or with a factor below 1, smooths.",
    .compile = compile_random_adjust_sharpness,
};

}  // namespace stoker
