#pragma once

// The parts of `pad` and `concat` that do not depend on what a row's items are.

#include "loader/collators/collator.hpp"

namespace stoker {

/// How the first axes of a batch's rows are laid end to end.
struct SequenceShape {
  std::size_t items = 0;  ///< In the whole tensor, with padding.
  std::size_t width = 0;  ///< With `pad`, the items in each row.

  /// The tensor's leading axes: the rows and their width, or with `concat` only the items.
  std::vector<std::int64_t> axes{};
};

/// 0 for a padding row.
std::size_t length_of_row(const Collation& batch, std::size_t row);

SequenceShape measure_sequence(const Collation& batch, const Sequence& sequence);

/// Fills in `NAME_length` or `NAME_offsets`, which the sequence collator's `begin` placed.
void set_lengths(const Collation& batch, const Sequence& sequence);

}  // namespace stoker
