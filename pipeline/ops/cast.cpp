#include "pipeline/plan/field_builder.hpp"

namespace stoker {

void add_op(const Cast& op, FieldBuilder& field) {
  field.require_tensor();
  if (field.type().dtype != op.dtype) field.add_step(op, {true, op.dtype, field.type().shape});
}

}  // namespace stoker
