#include "base/system/faults.hpp"
#include "base/text/text.hpp"
#include "pipeline/pixels/elements.hpp"
#include "pipeline/plan/field_builder.hpp"

namespace stoker {
namespace {

void compile_pad_image(const PadImage& op, FieldBuilder& field) {
  field.require_between("multiple_of", op.multiple_of, 1, kMaxSide);
  for (const auto& [key, side] : {std::pair("height", op.height), std::pair("width", op.width)}) {
    if (!side) continue;
    field.require_between(key, *side, 1, kMaxSide);
    if (*side % op.multiple_of == 0) continue;
    field.refuse(key,
                 fmt::format("{} is not a multiple of multiple_of, {}", *side, op.multiple_of));
  }
  try {
    if (const auto dtype = field.type().dtype; dtype && op.value) pattern_of(*op.value, *dtype);
  } catch (const BadData& fault) {
    field.refuse("value",
                 fmt::format("{}: put normalize or a cast before pad_image", fault.what()));
  }
  field.pad_pictures(op);
}

}  // namespace

const OpKind<PadImage> kinds::kPadImage{
    .summary = "Pads a batch's pictures to the largest, and adds the field `NAME_size`.",
    .traits = {.collation = OpTraits::Collation::pad_image,
               .ragged_axes = 2,
               .may_follow_normalize = true,
               .stages = true},
    .compile = compile_pad_image,
};

}  // namespace stoker
