#include <cmath>

#include "base/text/text.hpp"
#include "pipeline/plan/field_builder.hpp"

namespace stoker {
namespace {

/// Builds the effect, except for its box and its seed, which are drawn for each image.
Effect eraser_of(const NumbersOrWord& value, FieldBuilder& field) {
  const Encoding encoding = field.encoding();
  if (value.word) {
    if (*value.word != "random") {
      field.refuse("value", fmt::format(R"(expected numbers or "random", found "{}")",
                                        printable(value.word->substr(0, 100))));
    }
    if (encoding == Encoding::bytes) {
      field.refuse("value", R"("random" is normal noise, so put random_erasing after normalize)");
    }
    return {.form = Effect::Form::noise, .encoding = encoding};
  }
  Effect effect{encoding == Encoding::bytes ? Effect::Form::erase : Effect::Form::erase_output};
  const std::vector<double> numbers = field.per_channel("value", value.numbers);
  for (std::size_t c = 0; c < std::min(numbers.size(), std::size(effect.values)); ++c) {
    const double number = numbers[c];
    if (encoding != Encoding::bytes) {
      const double greatest = encoding == Encoding::float16 ? 65504 : 1e38;
      field.require_between("value", number, -greatest, greatest);
      effect.values[c] = encoded(encoding, static_cast<float>(number));
    } else if (number >= 0 && number <= 255 && number == std::floor(number)) {
      effect.values[c] = static_cast<std::uint32_t>(number);
    } else {
      field.refuse("value", fmt::format("before normalize, expected a whole number from 0 to 255, "
                                        "found {}",
                                        number));
    }
  }
  return effect;
}

/// Empty if none of ten tries fits.
Rect draw_erased(const RandomErasing& op, Extent image, Random& random) {
  for (int attempt = 0; attempt < 10; ++attempt) {
    const double area =
        static_cast<double>(image.width) * image.height * random.uniform(op.scale[0], op.scale[1]);
    const double ratio = random.log_uniform(op.ratio[0], op.ratio[1]);
    const auto height = static_cast<int>(round_half_even(std::sqrt(area * ratio)));
    const auto width = static_cast<int>(round_half_even(std::sqrt(area / ratio)));
    if (height < image.height && width < image.width)
      return draw_position({width, height}, image, random);
  }
  return {};
}

void compile_random_erasing(const RandomErasing& op, FieldBuilder& field) {
  field.require_range("scale", op.scale, 0, 1);
  field.require_range("ratio", op.ratio, 1e-3, 1e3);
  const Effect eraser = eraser_of(op.value, field);
  field.add_effects(op.p, 1, [=](Extent size, Random& random, Effects& effects) {
    Effect effect = eraser;
    effect.box = draw_erased(op, size, random);
    if (effect.box.empty()) return;
    if (effect.form == Effect::Form::noise) {
      const std::uint64_t seed = random.bits();
      effect.values[0] = static_cast<std::uint32_t>(seed);
      effect.values[1] = static_cast<std::uint32_t>(seed >> 32U);
    }
    effects.push_back(effect);
  });
}

}  // namespace

const OpKind<RandomErasing> kinds::kRandomErasing{
    .summary = "Overwrites a random rectangle.",
    .traits = {.may_follow_normalize = true},
    .compile = compile_random_erasing,
};

}  // namespace stoker
