#include "pipeline/ops/float_draws.hpp"
#include "pipeline/plan/field_builder.hpp"

namespace stoker {
namespace {

void compile_random_zoom_out(const RandomZoomOut& op, FieldBuilder& field) {
  const std::uint32_t fill = field.fill_of(op.fill);
  field.require_range("side_range", op.side_range, 1, 1e3);
  field.require_between("p", op.p, 0, 1);
  field.move_pixels_to_drawn_size([=](Geometry& image, Random& random) {
    if (random.uniform() >= op.p) return;
    const float ratio = draw_factor(op.side_range, random);
    const auto draw_around = [&](int side) {
      const int canvas = scaled_length(side, ratio);
      const int before = scaled_length(canvas - side, draw_fraction(random));
      return Interval{-before, canvas - before};
    };
    const Interval x = draw_around(image.extent().width);
    const Interval y = draw_around(image.extent().height);
    image.window({x, y}, fill);
  });
}

}  // namespace

const OpKind<RandomZoomOut> kinds::kRandomZoomOut{
    .summary = "Puts the image at a drawn place on a larger canvas.",
    .traits = {.moves = OpTraits::Moves::crop_or_flip, .ragged_axes = 2, .stages = true},
    .compile = compile_random_zoom_out,
};

}  // namespace stoker
