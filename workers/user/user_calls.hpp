#pragma once

// The border with users' code: its exceptions, and the types that it declares and returns.

#include <string_view>

#include "pipeline/plan/value_type.hpp"
#include "stoker/datum.hpp"

namespace stoker {

/// Throws the current exception again, as a PipelineError about `where`.
[[noreturn]] void rethrow_as_refusal(std::string_view where);

/// Throws it again as a BadData, an IoFault or else a UserFault, from the source or op `name`.
[[noreturn]] void rethrow_as_fault(std::string_view name);

/// Runs a user's set-up code, and turns what it throws into a PipelineError about `where`.
template <class Call>
auto ask(std::string_view where, const Call& call) {
  try {
    return call();
  } catch (...) {
    rethrow_as_refusal(where);
  }
}

/// Throws PipelineError about `where` if no tensor can have this type.
ValueType declared_type(const DatumType& type, std::string_view where);

DatumType public_type(const ValueType& type);

/// The type of what `name` returned, which is the default for bytes. Throws UserFault if it is not
/// as declared `by` some function.
TensorType returned_type(const Datum& value, const ValueType& declared, std::string_view name,
                         std::string_view by);

}  // namespace stoker
