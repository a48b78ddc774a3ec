#pragma once

#include <cstddef>
#include <cstdint>

namespace stoker {

/// Rows that each begin with the number of their filter. A row of zeros comes before the first, and
/// 8 bytes past the last may be read.
struct FilteredRows {
  std::uint8_t* data = nullptr;
  std::size_t pitch = 0;
  int step = 0;  ///< How far back a filter looks for the byte to the left: 1 to 4, 6 or 8.
};

/// Undoes the filters in place, for the first `bytes` bytes of the first `count` rows. `bytes` is a
/// multiple of the step. Returns false if a row's filter does not exist.
bool unfilter_png(const FilteredRows& rows, int count, std::size_t bytes);

}  // namespace stoker
