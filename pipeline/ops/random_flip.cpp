// `random_flip` and `random_vertical_flip`.

#include "pipeline/plan/field_builder.hpp"

namespace stoker {
namespace {

Effect mirroring(Direction direction, Extent size) {
  Effect effect{.form = Effect::Form::warp, .matrix = {1, 0, 0, 0, 1, 0}};
  const bool across = direction == Direction::across;
  effect.matrix[across ? 0 : 4] = -1;
  effect.matrix[across ? 2 : 5] = across ? size.width : size.height;
  return effect;
}

// After a colour op the flip is an effect, and otherwise it is geometry. Both use the same random
// draw, so adding a colour op does not change which samples flip.
void add_flip(Direction direction, double p, FieldBuilder& field) {
  field.require_between("p", p, 0, 1);
  if (p > 0) field.note_flip();
  if (field.has_effects()) {
    const auto draw = [=](Extent size, Random&, Effects& effects) {
      effects.push_back(mirroring(direction, size));
    };
    field.add_effects(p, 1, draw, direction);
    return;
  }
  field.move_pixels(std::nullopt, [=](Geometry& image, Random& random) {
    if (random.uniform() < p) image.mirror(direction);
  });
}

void compile_random_flip(const RandomFlip& op, FieldBuilder& field) {
  add_flip(Direction::across, op.p, field);
}

void compile_random_vertical_flip(const RandomVerticalFlip& op, FieldBuilder& field) {
  add_flip(Direction::down, op.p, field);
}

}  // namespace

const OpKind<RandomFlip> kinds::kRandomFlip{
    .summary = "Mirrors left to right.",
    .traits = {.moves = OpTraits::Moves::crop_or_flip},
    .compile = compile_random_flip,
};

const OpKind<RandomVerticalFlip> kinds::kRandomVerticalFlip{
    .summary = "Mirrors top to bottom.",
    .traits = {.moves = OpTraits::Moves::crop_or_flip},
    .compile = compile_random_vertical_flip,
};

}  // namespace stoker
