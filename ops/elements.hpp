#pragma once

// Numbers from one element type to another.

#include <cstdint>

#include "core/buffer.hpp"
#include "stoker/dtype.hpp"

namespace stoker {

inline bool is_integer(DType dtype) { return dtype < DType::float16; }

/// As NumPy's `astype`: to a float it rounds once, to nearest even, and to an integer towards zero.
/// Throws BadData for a number that an integer type cannot hold. Nothing need be aligned.
void cast_elements(DType from, Bytes in, DType to, MutableBytes out);

/// Eight bytes of elements that are all `value`. Throws BadData if an integer type cannot hold it.
std::uint64_t pattern_of(double value, DType dtype);

}  // namespace stoker
