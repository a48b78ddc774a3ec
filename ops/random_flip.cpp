#include "core/text.hpp"
#include "ops/field_builder.hpp"

namespace stoker {

void add_op(const RandomFlip& op, FieldBuilder& field) {
  if (op.p < 0 || op.p > 1) field.refuse("p", fmt::format("expected 0 to 1, found {}", op.p));
  field.move_pixels(std::nullopt, [p = op.p](Geometry& image, Random& random) {
    if (random.uniform() < p) image.mirror();
  });
}

}  // namespace stoker
