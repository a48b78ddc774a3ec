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
  /// A row that has no number. `problem` is empty if the cell was empty.
  struct Flaw {
    std::uint64_t row;
    std::string problem;
  };

  /// Returns nullopt if the column is not numbers: if more than half of its filled cells hold
  /// something else. A column of JSON strings must hold only numbers, and no codes such as "007".
  static std::optional<CellNumbers> read(const Cells& cells, char decimal_mark,
                                         const Advance& advance);

  static bool is_number(std::string_view cell, char decimal_mark);

  /// Converts a column of labels to integers if they are whole numbers written as floats, with NaN
  /// and infinity becoming flaws. If a few fractions prevent that, it returns their rows.
  std::vector<std::size_t> prefer_integers(const Cells& cells);

  void make_floats();
  void drop(const RowMask& rows);

  /// int64 or float32, or float64 if float32 would change a number's whole part.
  [[nodiscard]] DType dtype() const;

  /// Its first extent is `Column::kVaries` if the rows differ in it.
  Shape shape;

  /// All the rows' numbers are in `floats` if any is written as a float, and otherwise in
  /// `integers`. In a column of scalars, a row with a flaw has a zero.
  std::vector<std::int64_t> integers;
  std::vector<double> floats;
  bool is_float = false;

  /// For arrays: each row's first extent.
  std::vector<std::int32_t> lengths;

  /// Sorted by row.
  std::vector<Flaw> flaws;
};

}  // namespace stoker
