#pragma once

// What an op's file defines, and how other code looks it up.

#include <string_view>

#include "pipeline/spec/pipeline_spec.hpp"
#include "stoker/catalog.hpp"

namespace stoker {

class BatchOpBuilder;
class FieldBuilder;

/// A field op. Its name and its arguments come from the aggregate `Op`.
template <class Op>
struct OpKind {
  std::string_view summary;  ///< One sentence, which becomes the Python class's docstring.
  OpTraits traits{};

  /// Checks the op's arguments and its input, and adds it to the field's plan.
  void (*compile)(const Op& op, FieldBuilder& field);
};

/// The same for an op over a whole batch.
template <class Op>
struct BatchOpKind {
  std::string_view summary;
  void (*compile)(const Op& op, BatchOpBuilder& batch);
};

namespace kinds {
#define STOKER_DECLARE_OP(Name) STOKER_DECLARE_KIND(OpKind, Name)
#define STOKER_DECLARE_BATCH_OP(Name) STOKER_DECLARE_KIND(BatchOpKind, Name)
STOKER_OPS(STOKER_DECLARE_OP)
STOKER_BATCH_OPS(STOKER_DECLARE_BATCH_OP)
}  // namespace kinds

/// A user's op has the default traits.
OpTraits traits_of(const OpSpec& op);

/// Compiles a built-in op. `field.begin_op` must have been called for it.
void compile_op(const OpSpec& op, FieldBuilder& field);

}  // namespace stoker
