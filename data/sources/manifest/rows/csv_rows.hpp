#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "data/sources/manifest/rows/csv_cells.hpp"

namespace stoker {

/// What a cell holds. Numbers and file names help to tell a table's row from a line of prose.
enum class CellKind : std::uint8_t { other, number, file };

CellKind kind_of_cell(std::string_view value);

/// Reads the rows of delimited text, with any line ends.
///
/// Quotes around several lines may be one multi-line cell, or two stray quotes with whole rows
/// between them. Unless `quotes` says which, they are taken for strays if those lines look like the
/// table's rows. With tabs or bars, where many programs never quote, strays are read as text. With
/// other delimiters they are an error.
class CsvRows {
 public:
  /// `more` gives the text that follows, and may be null.
  CsvRows(std::string_view text, char delimiter, Manifest::Quotes quotes,
          ManifestText* more = nullptr);

  /// The next row that is not blank. False at the end. Throws BadData.
  bool next(CsvRow& row);

  /// Call this after the header, with what each column mostly holds.
  void expect(std::vector<CellKind> columns) { columns_ = std::move(columns); }

  /// Call this at the end. It throws BadData if the quotes so far could be read in two ways.
  void require_clear_quotes() const;

  /// Whether a quote that could enclose a cell may well be text.
  [[nodiscard]] bool quotes_may_be_text() const { return guesses_ && rule_ == QuoteRule::lenient; }

 private:
  /// Counts multi-line rows that may be several rows, and remembers the first for a message.
  struct AmbiguousRows {
    void add(const CsvRow& row);

    std::uint64_t count = 0;
    std::uint64_t first_line = 0;
    std::uint64_t last_line = 0;  ///< Of the first such row.
  };

  /// How much a line, or most of several, looks like a row of the table.
  enum class Likeness : std::uint8_t { none, short_row, row };

  /// Takes a row off `rest_`, and returns its text.
  std::string_view take(CsvRow& row);

  /// Given the text of `row`, these decide whether to parse it again with its quotes as text.
  void resolve_multiline(std::string_view text, CsvRow& row);
  void resolve_single_line(std::string_view text, CsvRow& row) const;

  [[nodiscard]] Likeness likeness_of_lines(std::string_view text, const CsvRow& row) const;
  [[nodiscard]] Likeness likeness_of(const CsvRow& line, std::size_t width) const;
  void observe_quotes(const CsvRow& row, bool ambiguous);

  std::string_view rest_;
  ManifestText* more_;
  char delimiter_;
  QuoteRule rule_;
  bool guesses_;
  bool strays_are_text_;
  std::vector<CellKind> columns_;
  std::uint64_t line_ = 1;

  /// Up to this line, quotes were found to be strays, so each line is read as a row by itself.
  std::uint64_t strays_until_ = 0;

  /// Signs that the file's writer quotes the cells that need it, and signs that it does not.
  bool has_escapes_ = false;
  bool has_bare_quotes_ = false;

  AmbiguousRows undecided_;  ///< Always an error.
  AmbiguousRows joined_;     ///< Read as one row. An error unless the writer seems to quote.
  AmbiguousRows split_;      ///< Read as several rows. An error if the writer seems to quote.
};

}  // namespace stoker
