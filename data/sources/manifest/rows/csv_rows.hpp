#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "data/sources/manifest/rows/csv_cells.hpp"

namespace stoker {

/// What tells a row of a table from a line of prose.
enum class CellKind : std::uint8_t { other, number, file };

CellKind kind_of_cell(std::string_view value);

/// The rows of delimited text, with any line end.
///
/// Unless it is told what quotes mean, it has to tell a cell of several lines from two stray quotes
/// that swallow the rows between them. It takes them for strays if those lines look like the
/// table's rows. Between tabs and bars, where many programs never quote, strays are text. Elsewhere
/// they are an error.
class CsvRows {
 public:
  CsvRows(std::string_view text, char delimiter, Manifest::Quotes quotes);

  /// The next row that is not blank. False at the end. Throws BadData.
  bool next(CsvRow& row);

  /// The rows from here on are data, and most have cells of these kinds.
  void expect(std::vector<CellKind> columns) { columns_ = std::move(columns); }

  /// Throws BadData if the rows that were read could have been meant another way.
  void require_clear_quotes() const;

  /// Whether a quote that could enclose a cell may well be text.
  [[nodiscard]] bool quotes_may_be_text() const { return guesses_ && rule_ == QuoteRule::lenient; }

 private:
  /// Rows of several lines whose quotes are in doubt.
  struct Doubts {
    void add(const CsvRow& row);

    std::uint64_t count = 0;
    std::uint64_t first_line = 0;
    std::uint64_t last_line = 0;  ///< Of the first such row.
  };

  /// How much a line, or most of several, looks like a row of the table.
  enum class Likeness : std::uint8_t { none, short_row, row };

  /// These get the text of `row`, and may read it again with its quotes as text.
  void judge_lines(std::string_view text, CsvRow& row);
  void judge_line(std::string_view text, CsvRow& row) const;

  [[nodiscard]] Likeness likeness_of_lines(std::string_view text, const CsvRow& row) const;
  [[nodiscard]] Likeness likeness_of(const CsvRow& line, std::size_t width) const;
  void observe_quotes(const CsvRow& row, bool in_doubt);

  std::string_view rest_;
  char delimiter_;
  QuoteRule rule_;
  bool guesses_;
  bool strays_are_text_;
  std::vector<CellKind> columns_;
  std::uint64_t line_ = 1;

  /// Up to this line, no cell has several lines.
  std::uint64_t strays_until_ = 0;

  /// Signs that the file's writer quotes the cells that need it, and signs that it does not.
  bool has_escapes_ = false;
  bool has_bare_quotes_ = false;

  /// Those that no sign settles, those read as one row unless the writer seems not to quote, and
  /// those read as several unless it seems to.
  Doubts unsettled_;
  Doubts joined_;
  Doubts split_;
};

}  // namespace stoker
