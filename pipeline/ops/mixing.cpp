// `mixup` and `cutmix`. pipeline/pixels/mix.cpp draws their parameters and runs them.

#include "base/text/text.hpp"
#include "pipeline/pixels/elements.hpp"
#include "pipeline/plan/batch_op_builder.hpp"

namespace stoker {
namespace {

constexpr int kMostSoftClasses = 1 << 24;

void require_floats(const FieldPlan& field, const BatchOpBuilder& batch) {
  if (!field.sequence && encoding_of(field.type.dtype) != Encoding::bytes) return;
  batch.refuse(
      "", fmt::format(R"(it blends rows of one shape, of float32, float16 or bfloat16, and "{}" )"
                      R"(holds {}: end its ops with normalize, or leave it out of "images")",
                      field.name, to_string(field.type)));
}

void require_pastable(const FieldPlan& field, const FieldPlan& first, const BatchOpBuilder& batch) {
  const std::optional<Shape>& shape = field.type.shape;
  if (field.sequence || !shape || shape->rank < 2 || shape->rank > 3) {
    batch.refuse("images", fmt::format(R"(expected rows of pixels, and "{}" holds {})", field.name,
                                       to_string(field.type)));
  }
  for (std::size_t axis = 0; &field != &first && axis < 2; ++axis) {
    const std::int32_t extent = shape->extents[axis];
    if (extent != kVaries && extent == first.type.shape->extents[axis]) continue;
    batch.refuse("images",
                 fmt::format(R"(it pastes one rectangle in all of them, so "{}" and "{}" must )"
                             "have one fixed size",
                             first.name, field.name));
  }
}

template <bool Pastes>
void compile_mixing(const Mixing<Pastes>& op, BatchOpBuilder& batch) {
  batch.require_between("alpha", op.alpha, 1e-6, 1e6);
  batch.require_between("p", op.p, 0, 1);
  batch.require_between("label_smoothing", op.label_smoothing, 0, 1);
  if (op.num_classes) batch.require_between("num_classes", *op.num_classes, 1, kMostSoftClasses);
  batch.soften({op.labels, op.num_classes, op.label_smoothing});
  const std::vector<std::size_t> images = batch.find_images(op.images);
  for (const std::size_t image : images) {
    if (Pastes) {
      require_pastable(batch.field(image), batch.field(images[0]), batch);
    } else {
      require_floats(batch.field(image), batch);
    }
  }
  batch.add_mix({.p = op.p, .alpha = op.alpha, .pastes = Pastes, .images = images});
}

}  // namespace

const BatchOpKind<MixUp> kinds::kMixUp{
    .summary = "Makes each image a weighted sum of itself and another.",
    .compile = compile_mixing<false>,
};

const BatchOpKind<CutMix> kinds::kCutMix{
    .summary = "Pastes a rectangle of another image into each.",
    .compile = compile_mixing<true>,
};

}  // namespace stoker
