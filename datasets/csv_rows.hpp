#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace stoker {

struct CsvRow {
  /// Where it begins, from 1.
  std::uint64_t line = 0;
  std::vector<std::string> cells;

  /// Up to the last cell that is not empty.
  [[nodiscard]] std::size_t used() const;
};

/// Splits text into rows as RFC 4180 does, but takes any line end and drops the blanks around a
/// cell. Between tabs, where many programs never quote, quotes that do not enclose a cell are text.
class CsvRows {
 public:
  /// With '\n' as the delimiter, a row has one cell. Between tabs, quotes are also text in a row
  /// that only then has `width` cells.
  CsvRows(std::string_view text, char delimiter, std::size_t width = 0)
      : rest_(text), delimiter_(delimiter), width_(width) {}

  /// The next row that is not blank. False at the end. Throws BadData.
  bool next(CsvRow& row);

 private:
  void split_without_quoting(std::string_view line, CsvRow& row) const;
  void take_cell(std::string& cell);
  bool take_quoted(std::string& cell);
  [[nodiscard]] bool ends_cell(char c) const { return c == delimiter_ || c == '\n' || c == '\r'; }
  [[nodiscard]] std::string_view after_blanks(std::string_view text) const;

  std::string_view rest_;
  char delimiter_;
  std::size_t width_;
  std::uint64_t line_ = 1;
};

}  // namespace stoker
