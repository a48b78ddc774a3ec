#pragma once

#include <cstdint>
#include <vector>

#include "base/tensor/buffer.hpp"
#include "data/codecs/jpeg/packing/instructions.hpp"
#include "data/codecs/jpeg/packing/write_through.hpp"

namespace stoker {

/// Copies a scan's coded data to `out + at`, leaving out its restart markers and the zero that
/// follows each 0xff. It may write 64 bytes past the copy. Appends to `ends` the offset from `out`
/// at which each restart interval ends. If `out` is in a `draft`, the copy is passed on as it
/// is made.
///
/// Returns false unless there are that many intervals, none of them is empty, their markers come in
/// turn, and the marker after the last has the code `closing`.
bool unstuff_scan(Bytes scan, std::size_t intervals, std::uint8_t closing, std::uint8_t* out,
                  std::size_t at, std::vector<std::uint32_t>& ends,
                  Instructions instructions = Instructions::fastest, WriteThrough* draft = nullptr);

}  // namespace stoker
