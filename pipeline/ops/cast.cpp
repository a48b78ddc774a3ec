#include "pipeline/plan/field_builder.hpp"

namespace stoker {

const OpKind<Cast> kinds::kCast{
    .summary = "Converts to another type of element.",
    .traits = {.keeps_length = true},
    .compile = [](const Cast& op, FieldBuilder& field) { field.cast(op.dtype); },
};

}  // namespace stoker
