#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "base/tensor/shape.hpp"
#include "data/sources/manifest/cell_reader.hpp"
#include "data/sources/manifest/rows/cells.hpp"
#include "stoker/dtype.hpp"

namespace stoker {

/// The rows of a column that have no value, as the index holds them.
struct CellFlaws {
  /// `problem` is empty if the cell was.
  void add(std::uint64_t row, std::string_view problem = {}) {
    rows.push_back({row, problems.size(), problem.size()});
    problems.append(problem);
  }

  Spill<CellFlaw> rows;  ///< Sorted by row.
  Spill<char> problems;
};

/// A column of cells, read as numbers or arrays of numbers.
struct CellNumbers {
  /// Returns nullopt if the column is not numbers: if more than half of its filled cells hold
  /// something else. A column of JSON strings must hold only numbers, and no codes such as "007".
  static std::optional<CellNumbers> read(const Cells& cells, char decimal_mark,
                                         const Advance& advance);

  static bool is_number(std::string_view cell, char decimal_mark);

  /// Converts a column of labels to integers if they are whole numbers written as floats, with NaN
  /// and infinity becoming flaws. If a few fractions prevent that, it returns their rows.
  Spill<std::size_t> prefer_integers(const Cells& cells);

  void make_floats();
  void drop(const RowMask& rows);

  /// int64 or float32, or float64 if float32 would change a number's whole part.
  [[nodiscard]] DType dtype() const;

  /// Its first extent is `Column::kVaries` if the rows differ in it.
  Shape shape;

  /// All the rows' numbers are in `floats` if any is written as a float, and otherwise in
  /// `integers`. In a column of scalars, a row with a flaw has a zero.
  Spill<std::int64_t> integers;
  Spill<double> floats;
  bool is_float = false;

  /// For arrays: each row's first extent.
  Spill<std::int32_t> lengths;

  CellFlaws flaws;
};

}  // namespace stoker
