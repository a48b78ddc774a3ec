#include "pipeline/plan/field_builder.hpp"

namespace stoker {
namespace {

void compile_random_grayscale(const RandomGrayscale& op, FieldBuilder& field) {
  field.add_effects(op.p, 1, [](Extent, Random&, Effects& effects) {
    effects.push_back({Effect::Form::saturation, 0});
  });
}

}  // namespace

const OpKind<RandomGrayscale> kinds::kRandomGrayscale{
    .summary = "Sets every channel to the luma.",
    .compile = compile_random_grayscale,
};

}  // namespace stoker
