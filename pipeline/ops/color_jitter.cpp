#include <algorithm>

#include "base/text/text.hpp"
#include "pipeline/plan/field_builder.hpp"

namespace stoker {
namespace {

/// One of the four changes, whose amount is drawn from `range`.
struct Jitter {
  Effect::Form form;
  std::array<double, 2> range;
  bool is_used;
};

Jitter jitter_of(const FieldBuilder& field, std::string_view key, const OneOrMore<double>& given,
                 Effect::Form form) {
  const bool is_hue = form == Effect::Form::hue;
  const double centre = is_hue ? 0 : 1;
  const double least = is_hue ? -0.5 : 0;
  const double greatest = is_hue ? 0.5 : 1e6;
  std::array<double, 2> range = field.range_of(key, given);
  if (given.values.size() == 1) {
    field.require_between(key, range[0], 0, greatest - centre);
    range = {std::max(least, centre - range[0]), centre + range[0]};
  }
  field.require_range(key, range, least, greatest);
  return {form, range, range[0] != centre || range[1] != centre};
}

Effect draw_jitter(const Jitter& jitter, Random& random) {
  const auto amount = static_cast<float>(random.uniform(jitter.range[0], jitter.range[1]));
  if (jitter.form != Effect::Form::hue) return {jitter.form, amount};
  // torchvision counts 255 steps to the circle, and Pillow's byte wraps after 256.
  return {jitter.form, static_cast<float>(static_cast<int>(amount * 255.0))};
}

void compile_color_jitter(const ColorJitter& op, FieldBuilder& field) {
  using Form = Effect::Form;
  const std::array jitters = {jitter_of(field, "brightness", op.brightness, Form::brightness),
                              jitter_of(field, "contrast", op.contrast, Form::contrast),
                              jitter_of(field, "saturation", op.saturation, Form::saturation),
                              jitter_of(field, "hue", op.hue, Form::hue)};
  field.add_effects(op.p, 4, [=](Extent, Random& random, Effects& effects) {
    std::array<std::size_t, 4> order = {0, 1, 2, 3};
    for (std::size_t last = 3; last > 0; --last) {
      std::swap(order[last], order[to_size(random.below(static_cast<std::int64_t>(last) + 1))]);
    }
    std::array<Effect, 4> drawn;
    for (std::size_t number = 0; number < drawn.size(); ++number) {
      if (jitters[number].is_used) drawn[number] = draw_jitter(jitters[number], random);
    }
    for (const std::size_t number : order) {
      if (jitters[number].is_used) effects.push_back(drawn[number]);
    }
  });
}

}  // namespace

const OpKind<ColorJitter> kinds::kColorJitter{
    .summary = "Changes brightness, contrast, saturation and hue.",
    .compile = compile_color_jitter,
};

}  // namespace stoker
