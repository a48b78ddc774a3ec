#include "base/system/faults.hpp"
#include "base/text/text.hpp"
#include "pipeline/plan/field_builder.hpp"

namespace stoker {
namespace {

/// If a padded axis is shorter than the crop, torchvision adds the whole difference to both sides.
Interval padded(Interval all, int crop, bool pad_if_needed) {
  const int missing = pad_if_needed && crop > all.size() ? crop - all.size() : 0;
  return {all.begin - missing, all.end + missing};
}

Interval draw_inside(Interval all, int crop, Random& random) {
  const int begin = all.begin + static_cast<int>(random.below(all.size() - crop + 1));
  return {begin, begin + crop};
}

void compile_random_crop(const RandomCrop& op, FieldBuilder& field) {
  const Extent size = field.extent_of(op.size);
  const Margins margins = field.margins_of(op.padding);
  const std::uint32_t fill = field.fill_of(op.fill);
  field.note_padding(op.padding_mode);
  if (!op.pad_if_needed && margins.left + margins.top + margins.right + margins.bottom == 0) {
    field.note_only_crops();
  }
  field.move_pixels(size, [=](Geometry& image, Random& random) {
    const Rect whole = margins.around(image.extent());
    const Rect all{padded(whole.x, size.width, op.pad_if_needed),
                   padded(whole.y, size.height, op.pad_if_needed)};
    if (all.x.size() < size.width || all.y.size() < size.height) {
      throw BadData(fmt::format(
          "random_crop cannot take a window {} from an image {}; "
          "resize first, or set pad_if_needed",
          format_size(size.width, size.height), format_size(all.x.size(), all.y.size())));
    }
    const Interval y = draw_inside(all.y, size.height, random);
    const Interval x = draw_inside(all.x, size.width, random);
    image.window({x, y}, fill, op.padding_mode);
  });
}

}  // namespace

const OpKind<RandomCrop> kinds::kRandomCrop{
    .summary = "Pads, then crops at a uniformly drawn place.",
    .traits = {.moves = OpTraits::Moves::crop_or_flip, .ragged_axes = 2},
    .compile = compile_random_crop,
};

}  // namespace stoker
