#include "pipeline/plan/op_kind.hpp"

namespace stoker {

OpTraits traits_of(const OpSpec& op) {
  return std::visit(
      []<class Op>(const Op& one) -> OpTraits {
        if constexpr (Described<Op>) return kinds::of(one).traits;
        return {};
      },
      op);
}

void compile_op(const OpSpec& op, FieldBuilder& field) {
  std::visit(
      [&]<class Op>(const Op& one) {
        if constexpr (Described<Op>) kinds::of(one).compile(one, field);
      },
      op);
}

}  // namespace stoker
