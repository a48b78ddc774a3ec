#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace stoker {

/// Which row each item is in, with the rows numbered from 0.
struct Fitted {
  static constexpr std::int32_t kNoRow = -1;  ///< For an item of size 0.

  std::vector<std::int32_t> row_of;
  std::int32_t rows = 0;
};

/// Best-fit decreasing (Johnson, 1973): from the largest item down, each goes to the fullest row
/// that has room for it. Items of one size are taken in their order. Sizes are from 0 to `length`,
/// and the time is linear in their number and in `length`.
Fitted best_fit(std::span<const std::int32_t> sizes, std::int32_t length);

}  // namespace stoker
