#include "data/sources/manifest/rows/csv_cells.hpp"

#include <algorithm>

#include "base/text/text.hpp"

namespace stoker {
namespace {

std::uint64_t count_line_ends(std::string_view text) {
  std::uint64_t count = 0;
  while (!text.empty()) {
    const std::size_t before = text.size();
    if (take_line(text).size() < before) ++count;
  }
  return count;
}

class CellParser {
 public:
  CellParser(std::string_view& text, char delimiter, QuoteRule rule, CsvRow& row)
      : rest_(text), delimiter_(delimiter), rule_(rule), row_(row) {}

  void take_cell(CsvCell& cell) {
    if (rule_ != QuoteRule::none && after_blanks(rest_).starts_with('"') && take_quoted(cell)) {
      return;
    }
    const std::string_view text(rest_.begin(), end_of_cell(rest_));
    rest_.remove_prefix(text.size());
    cell.text = text;
    cell.written = text;
    cell.mark = Cells::Mark::plain;
  }

 private:
  [[nodiscard]] bool ends_cell(char c) const { return c == delimiter_ || c == '\n' || c == '\r'; }

  [[nodiscard]] std::string_view::iterator end_of_cell(std::string_view text) const {
    return std::ranges::find_if(text, [&](char c) { return ends_cell(c); });
  }

  [[nodiscard]] std::string_view after_blanks(std::string_view text) const {
    while (!text.empty() && is_space(text[0]) && !ends_cell(text[0])) text.remove_prefix(1);
    return text;
  }

  /// Returns false, and takes nothing, if the opening quote turns out to be part of the text.
  bool take_quoted(CsvCell& cell) {
    cell.text.clear();
    std::string_view rest = after_blanks(rest_).substr(1);
    const std::string_view inside = rest;
    bool doubled = false;
    for (;; doubled = true) {
      const std::size_t quote = rest.find('"');
      row_.is_cut = quote == kNotFound && row_.may_go_on;
      if (quote == kNotFound)
        return !row_.is_cut && give_up("a quote opens a cell and never closes");
      cell.text += rest.substr(0, quote);
      rest.remove_prefix(quote + 1);
      if (!rest.starts_with('"')) break;
      cell.text += '"';
      rest.remove_prefix(1);
    }
    cell.written = inside.substr(0, inside.size() - rest.size() - 1);
    rest = after_blanks(rest);
    if (!rest.empty() && !ends_cell(rest.front())) {
      return give_up("text follows a cell's closing quote");
    }
    rest_ = rest;
    const std::string_view text = cell.text;
    const bool needs_quotes = doubled || end_of_cell(text) != text.end();
    cell.mark = needs_quotes ? Cells::Mark::escaped : Cells::Mark::quoted;
    if (needs_quotes) row_.breaks += count_line_ends(text);
    return true;
  }

  [[nodiscard]] bool give_up(std::string_view problem) const {
    if (rule_ == QuoteRule::lenient) return false;
    refuse_line(row_.line + row_.breaks,
                fmt::format(R"({} (write a quote inside a cell twice, or if no cell is quoted, )"
                            R"(set source.quotes to "text"))",
                            problem));
  }

  std::string_view& rest_;
  char delimiter_;
  QuoteRule rule_;
  CsvRow& row_;
};

}  // namespace

std::size_t CsvRow::used() const {
  std::size_t count = cells.size();
  while (count > 0 && cells[count - 1].value().empty()) --count;
  return count;
}

void take_row(std::string_view& text, char delimiter, QuoteRule rule, CsvRow& row) {
  constexpr std::size_t kMostCells = 20'000;  // Excel has 16,384 columns, and may pad to them.
  row.breaks = 0;
  row.is_cut = false;
  row.blanks_precede = row.blanks_follow = true;
  CellParser parser(text, delimiter, rule, row);
  std::size_t count = 0;
  for (bool more = true; more; ++count) {
    if (count == kMostCells) refuse_line(row.line, "it has more than 20,000 cells");
    if (count == row.cells.size()) row.cells.emplace_back();
    CsvCell& cell = row.cells[count];
    parser.take_cell(cell);
    if (row.is_cut) return;
    more = delimiter != '\n' && text.starts_with(delimiter);
    if (more) text.remove_prefix(1);
    if (cell.mark != Cells::Mark::plain || cell.text.empty()) continue;
    if (count > 0 && cell.text.front() != ' ') row.blanks_follow = false;
    if (more && cell.text.back() != ' ') row.blanks_precede = false;
  }
  row.cells.resize(count);
  take_line(text);
}

}  // namespace stoker
