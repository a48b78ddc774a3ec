#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/shape.hpp"
#include "datasets/table.hpp"

namespace stoker {

/// A column of cells, read as numbers or arrays of numbers.
struct CellNumbers {
  /// A row without a value. `problem` is empty if its cell is.
  struct Flaw {
    std::uint64_t row;
    std::string problem;
  };

  /// Nothing if more than half of the cells that are filled hold something else.
  static std::optional<CellNumbers> read(const Cells& cells, bool decimal_comma,
                                         const Advance& advance);

  /// Its first extent is `Column::kVaries` if the rows differ in it.
  Shape shape;

  /// One of them has all the rows' numbers: `floats` if any is written as a fraction. Among
  /// scalars, a row with a flaw has a zero.
  std::vector<std::int64_t> integers;
  std::vector<float> floats;
  bool is_float = false;

  /// For arrays: each row's first extent.
  std::vector<std::int32_t> lengths;

  std::vector<Flaw> flaws;
};

}  // namespace stoker
