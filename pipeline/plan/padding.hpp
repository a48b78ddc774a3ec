#pragma once

#include <cstdint>

#include "pipeline/plan/plan.hpp"

namespace stoker {

/// Returns the eight bytes that are repeated to fill a padding row of a stacked field.
///
/// A field that follows another gets its `fill`. A single number may be a label, so it gets a value
/// that is not a class: -100, which PyTorch's losses ignore, or the greatest value of an unsigned
/// type. Anything else gets zeros.
std::uint64_t padding_pattern(const FieldPlan& field, const TensorType& row);

}  // namespace stoker
