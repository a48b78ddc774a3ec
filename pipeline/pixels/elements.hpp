#pragma once

// Converts numbers from one element type to another.

#include <cstdint>
#include <optional>

#include "base/tensor/buffer.hpp"
#include "pipeline/pixels/encoding.hpp"
#include "stoker/dtype.hpp"

namespace stoker {

inline bool is_integer(DType dtype) { return dtype < DType::float16; }
inline bool is_unsigned(DType dtype) { return name_of(dtype).starts_with("uint"); }

/// Whether `wide` has every value of `narrow`. Integers and floats do not hold each other.
inline bool holds_all_of(DType wide, DType narrow) {
  if (wide == narrow) return true;
  if (is_integer(wide) != is_integer(narrow) || size_of(wide) <= size_of(narrow)) return false;
  return !is_unsigned(wide) || is_unsigned(narrow);
}

/// `bytes` for any but the three floats that images are converted to.
inline Encoding encoding_of(std::optional<DType> dtype) {
  if (dtype == DType::float16) return Encoding::float16;
  if (dtype == DType::bfloat16) return Encoding::bfloat16;
  return dtype == DType::float32 ? Encoding::float32 : Encoding::bytes;
}

/// As NumPy's `astype`: to a float it rounds once, to nearest even, and to an integer towards zero.
/// Throws BadData for a number that an integer type cannot hold. Nothing need be aligned.
void cast_elements(DType from, Bytes in, DType to, MutableBytes out);

/// Eight bytes of elements that are all `value`. Throws BadData if an integer type cannot hold it.
std::uint64_t pattern_of(double value, DType dtype);

}  // namespace stoker
