#include "pipeline/plan/field_builder.hpp"

namespace stoker {

void add_op(const RandomGrayscale& op, FieldBuilder& field) {
  field.add_effects(op.p, 1, [](Extent, Random&, Effects& effects) {
    effects.push_back({Effect::Form::saturation, 0});
  });
}

}  // namespace stoker
