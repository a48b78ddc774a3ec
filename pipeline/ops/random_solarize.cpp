#include <cmath>

#include "pipeline/plan/field_builder.hpp"

namespace stoker {

void add_op(const RandomSolarize& op, FieldBuilder& field) {
  field.require_between("threshold", op.threshold, 0, 256);
  if (op.threshold > 0 && op.threshold < 1) {
    field.refuse("threshold", "it is on the scale of 0 to 255, not 0 to 1: half is 128");
  }
  const Effect effect{Effect::Form::solarize, static_cast<float>(std::ceil(op.threshold))};
  field.add_effects(op.p, 1, [=](Extent, Random&, Effects& effects) { effects.push_back(effect); });
}

}  // namespace stoker
