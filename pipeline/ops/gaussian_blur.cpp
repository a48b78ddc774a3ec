#include "base/text/text.hpp"
#include "pipeline/plan/field_builder.hpp"

namespace stoker {
namespace {

void compile_gaussian_blur(const GaussianBlur& op, FieldBuilder& field) {
  const std::vector<int>& sides = op.kernel_size.values;
  if (sides.size() > 2) field.refuse("kernel_size", "expected one number, or a width and a height");
  constexpr int longest = (2 * Effect::kMostRadius) + 1;
  for (const int side : sides) {
    if (side >= 1 && side <= longest && side % 2 == 1) continue;
    field.refuse("kernel_size",
                 fmt::format("expected an odd number from 1 to {}, found {}", longest, side));
  }
  const std::array<double, 2> sigma = field.range_of("sigma", op.sigma);
  field.require_range("sigma", sigma, 1e-6, 1e6);
  const auto across = static_cast<std::uint32_t>(sides.front() / 2);
  const auto down = static_cast<std::uint32_t>(sides.back() / 2);
  field.add_effects(op.p, 1, [=](Extent, Random& random, Effects& effects) {
    const auto drawn = static_cast<float>(random.uniform(sigma[0], sigma[1]));
    effects.push_back({Effect::Form::blur, drawn, {across, down}});
  });
  field.need_room_to_blur();
}

}  // namespace

const OpKind<GaussianBlur> kinds::kGaussianBlur{
    .summary = "Blurs by a drawn amount.",
    .compile = compile_gaussian_blur,
};

}  // namespace stoker
