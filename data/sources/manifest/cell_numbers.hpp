#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/tensor/shape.hpp"
#include "data/sources/manifest/rows/table.hpp"
#include "stoker/dtype.hpp"

namespace stoker {

/// A column of cells, read as numbers or arrays of numbers.
struct CellNumbers {
  /// A row without a value. `problem` is empty if its cell is.
  struct Flaw {
    std::uint64_t row;
    std::string problem;
  };

  /// Nothing if more than half of the cells that are filled hold something else. A column of JSON
  /// strings must hold only numbers, and no codes such as "007".
  static std::optional<CellNumbers> read(const Cells& cells, char decimal_mark,
                                         const Advance& advance);

  static bool is_number(std::string_view cell, char decimal_mark);

  /// For a column of labels. If they are whole numbers but for a few fractions, this returns the
  /// rows of those. If there is none, `floats` turn into `integers`, and numbers that are not
  /// finite into flaws.
  std::vector<std::size_t> prefer_integers(const Cells& cells);

  void make_floats();
  void drop(const RowMask& rows);

  /// int64 or float32, or float64 where float32 would change a number before its point.
  [[nodiscard]] DType dtype() const;

  /// Its first extent is `Column::kVaries` if the rows differ in it.
  Shape shape;

  /// One of them has all the rows' numbers: `floats` if any is written as a fraction. Among
  /// scalars, a row with a flaw has a zero.
  std::vector<std::int64_t> integers;
  std::vector<double> floats;
  bool is_float = false;

  /// For arrays: each row's first extent.
  std::vector<std::int32_t> lengths;

  /// By row.
  std::vector<Flaw> flaws;
};

}  // namespace stoker
