#pragma once

// Splits one row of delimited text into cells, under a fixed rule for quotes.

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/text/characters.hpp"
#include "data/sources/manifest/rows/table.hpp"

namespace stoker {

struct CsvCell {
  /// Without the blanks at its ends, unless it stood between quotes.
  [[nodiscard]] std::string_view value() const {
    return mark == Cells::Mark::plain ? trimmed(text) : text;
  }

  /// As written, less the quotes that enclose it or escape another.
  std::string text;
  Cells::Mark mark = Cells::Mark::plain;

  /// Where it stands in the text, without the quotes that enclose it.
  std::string_view written{};
};

struct CsvRow {
  /// The number of cells, up to the last that is not empty.
  [[nodiscard]] std::size_t used() const;

  /// The line on which the row begins, counted from 1.
  std::uint64_t line = 0;

  /// The number of line ends inside its cells.
  std::uint64_t breaks = 0;

  std::vector<CsvCell> cells;

  /// Whether every delimiter has a blank before it, or after it. Quoted and empty cells are
  /// ignored.
  bool blanks_precede = true;
  bool blanks_follow = true;

  /// Set this if more text may follow. `take_row` then sets `is_cut` if a quote does not close, and
  /// the row must be taken again from a longer text.
  bool may_go_on = false;
  bool is_cut = false;
};

/// What a quote at the start of a cell does.
enum class QuoteRule : std::uint8_t {
  strict,   ///< It encloses the cell, as in RFC 4180, or else it is an error.
  lenient,  ///< It encloses the cell if it can, and else is text.
  none,     ///< It is text.
};

/// Takes one row and its line end off `text`, and puts its cells in `row`. Set `row.line` first.
/// With '\n' as the delimiter, a row has one cell. Throws BadData.
void take_row(std::string_view& text, char delimiter, QuoteRule rule, CsvRow& row);

}  // namespace stoker
