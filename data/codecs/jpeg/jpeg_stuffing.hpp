#pragma once

#include "base/tensor/buffer.hpp"

namespace stoker {

/// Copies a JPEG's coded data up to its next marker, leaving out the zero that follows each 0xff.
/// Moves `rest` past the marker and `to` past the copy, after which it may write 64 more bytes.
/// Returns the marker's code, or 0 if there is none.
std::uint8_t copy_unstuffed(Bytes& rest, std::uint8_t*& to);

}  // namespace stoker
