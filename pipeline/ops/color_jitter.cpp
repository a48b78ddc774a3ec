// `color_jitter` and `random_photometric_distort`.

#include <algorithm>
#include <numeric>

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

template <std::uint32_t Count>
std::array<std::uint32_t, Count> draw_order(Random& random) {
  std::array<std::uint32_t, Count> order{};
  std::iota(order.begin(), order.end(), 0U);
  for (std::uint32_t last = Count - 1; last > 0; --last) {
    std::swap(order[last], order[to_size(random.below(last + 1))]);
  }
  return order;
}

void compile_color_jitter(const ColorJitter& op, FieldBuilder& field) {
  using Form = Effect::Form;
  const std::array jitters = {jitter_of(field, "brightness", op.brightness, Form::brightness),
                              jitter_of(field, "contrast", op.contrast, Form::contrast),
                              jitter_of(field, "saturation", op.saturation, Form::saturation),
                              jitter_of(field, "hue", op.hue, Form::hue)};
  field.add_effects(op.p, 4, [=](Extent, Random& random, Effects& effects) {
    const auto order = draw_order<4>(random);
    std::array<Effect, 4> drawn;
    for (std::size_t number = 0; number < drawn.size(); ++number) {
      if (jitters[number].is_used) drawn[number] = draw_jitter(jitters[number], random);
    }
    for (const std::size_t number : order) {
      if (jitters[number].is_used) effects.push_back(drawn[number]);
    }
  });
}

void compile_random_photometric_distort(const RandomPhotometricDistort& op, FieldBuilder& field) {
  using Form = Effect::Form;
  const auto jitter = [&](std::string_view key, std::array<double, 2> range, Form form) {
    return jitter_of(field, key, {range[0], range[1]}, form);
  };
  const std::array jitters = {jitter("brightness", op.brightness, Form::brightness),
                              jitter("contrast", op.contrast, Form::contrast),
                              jitter("saturation", op.saturation, Form::saturation),
                              jitter("hue", op.hue, Form::hue)};
  field.require_between("p", op.p, 0, 1);
  field.add_effects(1, 5, [=, p = op.p](Extent, Random& random, Effects& effects) {
    std::array<std::optional<Effect>, 4> drawn;
    for (std::size_t number = 0; number < drawn.size(); ++number) {
      if (random.uniform() < p) drawn[number] = draw_jitter(jitters[number], random);
    }
    // Half the time, the contrast comes last.
    if (random.uniform() >= 0.5) std::rotate(drawn.begin() + 1, drawn.begin() + 2, drawn.end());
    for (const std::optional<Effect>& effect : drawn) {
      if (effect) effects.push_back(*effect);
    }
    if (random.uniform() >= p) return;
    const auto order = draw_order<3>(random);
    effects.push_back({.form = Form::reorder, .values = {order[0], order[1], order[2]}});
  });
}

}  // namespace

const OpKind<RandomPhotometricDistort> kinds::kRandomPhotometricDistort{
    .summary = "SSD's changes of brightness, contrast, saturation, hue and the order of channels.",
    .traits = {.stages = true},
    .compile = compile_random_photometric_distort,
};

const OpKind<ColorJitter> kinds::kColorJitter{
    .summary = "Changes brightness, contrast, saturation and hue.",
    .compile = compile_color_jitter,
};

}  // namespace stoker
