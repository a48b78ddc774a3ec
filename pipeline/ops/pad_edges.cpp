#include "pipeline/plan/field_builder.hpp"

namespace stoker {
namespace {

void compile_pad_edges(const PadEdges& op, FieldBuilder& field) {
  const Margins margins = field.margins_of(op.padding);
  const std::uint32_t fill = field.fill_of(op.fill);
  field.note_padding(op.padding_mode);
  field.move_pixels(std::nullopt, [=, mode = op.padding_mode](Geometry& image, Random&) {
    image.window(margins.around(image.extent()), fill, mode);
  });
}

}  // namespace

const OpKind<PadEdges> kinds::kPadEdges{
    .summary = "torchvision's `Pad`: adds pixels around the image.",
    .traits = {.moves = OpTraits::Moves::crop_or_flip},
    .compile = compile_pad_edges,
};

}  // namespace stoker
