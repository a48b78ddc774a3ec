#pragma once

// What workers and the loader must agree on about a field with `pad_image`.

#include <cstdint>

#include "pipeline/plan/plan.hpp"

namespace stoker {

/// The height and width of a row, which is an image or a stack of masks.
Extent sides_of(const FieldPlan& field, const TensorType& row);

/// The eight bytes that are repeated to pad it. Throws BadData if the type cannot hold the value.
std::uint64_t picture_padding(const FieldPlan& field, DType dtype);

/// Throws BadData unless the row can be padded.
void require_paddable(const FieldPlan& field, const TensorType& row);

}  // namespace stoker
