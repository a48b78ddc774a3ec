#pragma once

#include <cstdint>

#include "pipeline/plan/plan.hpp"

namespace stoker {

/// Eight bytes of what a padding row holds in a stacked field whose rows have this type.
///
/// A mask holds its `fill`. One number may be a label, so it holds what is no class: -100, which
/// PyTorch's losses ignore, or the greatest number of an unsigned type. Anything else is zeros.
std::uint64_t padding_pattern(const FieldPlan& field, const TensorType& row);

}  // namespace stoker
