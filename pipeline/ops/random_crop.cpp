#include "base/system/faults.hpp"
#include "base/text/text.hpp"
#include "pipeline/plan/field_builder.hpp"

namespace stoker {
namespace {

/// Returns an axis with its padding, in the image's own coordinates. If that is shorter than the
/// crop, torchvision adds the whole difference to both sides.
Interval padded(int side, int before, int after, int crop, bool pad_if_needed) {
  const Interval all{-before, side + after};
  const int missing = pad_if_needed && crop > all.size() ? crop - all.size() : 0;
  return {all.begin - missing, all.end + missing};
}

Interval draw_inside(Interval all, int crop, Random& random) {
  const int begin = all.begin + static_cast<int>(random.below(all.size() - crop + 1));
  return {begin, begin + crop};
}

/// Left, top, right, bottom.
std::array<int, 4> padding_of(const RandomCrop& op, const FieldBuilder& field) {
  const std::vector<int>& given = op.padding.values;
  if (given.size() == 3 || given.size() > 4) field.refuse("padding", "expected 1, 2 or 4 numbers");
  std::array<int, 4> sides{};
  for (std::size_t i = 0; i < sides.size(); ++i) {
    sides[i] = given[i % given.size()];
    if (sides[i] >= 0 && sides[i] <= kMaxSide) continue;
    field.refuse("padding", fmt::format("expected 0 to {}, found {}", kMaxSide, sides[i]));
  }
  return sides;
}

void compile_random_crop(const RandomCrop& op, FieldBuilder& field) {
  const Extent size = field.extent_of(op.size);
  const auto padding = padding_of(op, field);
  const std::uint32_t fill = field.fill_of(op.fill);
  field.move_pixels(size, [=, if_needed = op.pad_if_needed](Geometry& image, Random& random) {
    const Extent whole = image.extent();
    const Rect all{padded(whole.width, padding[0], padding[2], size.width, if_needed),
                   padded(whole.height, padding[1], padding[3], size.height, if_needed)};
    if (all.x.size() < size.width || all.y.size() < size.height) {
      throw BadData(fmt::format(
          "random_crop cannot take a window {} from an image {}; "
          "resize first, or set pad_if_needed",
          format_size(size.width, size.height), format_size(all.x.size(), all.y.size())));
    }
    const Interval y = draw_inside(all.y, size.height, random);
    const Interval x = draw_inside(all.x, size.width, random);
    image.window({x, y}, fill);
  });
}

}  // namespace

const OpKind<RandomCrop> kinds::kRandomCrop{
    .summary = "Pads, then crops at a uniformly drawn place.",
    .traits = {.moves = OpTraits::Moves::crop_or_flip, .ragged_axes = 2},
    .compile = compile_random_crop,
};

}  // namespace stoker
