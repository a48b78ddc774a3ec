#include "ops/field_builder.hpp"

namespace stoker {

void add_op(const DecodeImage& op, FieldBuilder& field) {
  field.decode(op.mode == ImageMode::gray ? 1 : 3);
}

}  // namespace stoker
