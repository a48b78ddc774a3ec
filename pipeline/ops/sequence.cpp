// `pad` and `concat`.

#include "base/system/faults.hpp"
#include "base/text/text.hpp"
#include "pipeline/pixels/elements.hpp"
#include "pipeline/plan/field_builder.hpp"

namespace stoker {
namespace {

void compile_pad(const Pad& op, FieldBuilder& field) {
  if (op.multiple_of < 1) {
    field.refuse("multiple_of", fmt::format("expected 1 or more, found {}", op.multiple_of));
  }
  if (op.length && *op.length < 1) {
    field.refuse("length", fmt::format("expected 1 or more, found {}", *op.length));
  }
  if (op.length && *op.length % op.multiple_of != 0) {
    field.refuse("length", fmt::format("{} is not a multiple of multiple_of, {}", *op.length,
                                       op.multiple_of));
  }
  if (op.truncate && !op.length) field.refuse("truncate", "it needs a length to truncate to");
  try {
    if (const auto dtype = field.type().dtype) pattern_of(op.value, *dtype);
  } catch (const BadData& fault) {
    field.refuse("value", fmt::format("{}: put a cast before pad", fault.what()));
  }
  field.collate({.pad = op});
}

}  // namespace

const OpKind<Pad> kinds::kPad{
    .summary = "Pads each row's first axis, and adds the field `NAME_length`.",
    .traits = {.collation = OpTraits::Collation::pad, .ragged_axes = 1, .keeps_length = true},
    .compile = compile_pad,
};

const OpKind<Concat> kinds::kConcat{
    .summary = "Joins a batch's rows, and adds the field `NAME_offsets`.",
    .traits = {.collation = OpTraits::Collation::concat, .ragged_axes = 1, .keeps_length = true},
    .compile = [](const Concat& /*op*/, FieldBuilder& field) { field.collate({.joined = true}); },
};

}  // namespace stoker
