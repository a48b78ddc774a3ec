#include "pipeline/plan/field_builder.hpp"

namespace stoker {
namespace {

void compile_cast(const Cast& op, FieldBuilder& field) { field.cast(op.dtype); }

}  // namespace

const OpKind<Cast> kinds::kCast{
    .summary = "Converts to another type of element.",
    .traits = {.keeps_length = true},
    .compile = compile_cast,
};

}  // namespace stoker
