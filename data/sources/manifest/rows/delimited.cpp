// Reads the rows of CSV and its kin into a table, without titles, comments and repeated headers.

#include <algorithm>

#include "base/text/text.hpp"
#include "data/sources/manifest/rows/manifest_text.hpp"
#include "data/sources/manifest/rows/table_layout.hpp"

namespace stoker {
namespace {

/// Whether the quotes around some cells are part of their text. A bare quote in another cell shows
/// that the writer does not quote, so a few cells in quotes must be quotations.
bool has_quotations(const Cells& cells, std::size_t first_row) {
  const auto marks = std::span(cells.marks).subspan(first_row);
  const auto quoted = to_size(std::ranges::count(marks, Cells::Mark::quoted));
  if (quoted == 0 || 2 * quoted > marks.size()) return false;
  for (std::size_t row = first_row; row < cells.size(); ++row) {
    if (cells.marks[row] == Cells::Mark::plain && cells[row].find('"') != kNotFound) return true;
  }
  return false;
}

class DelimitedTable {
 public:
  DelimitedTable(ManifestText& text, std::string_view start, const TableLayout& layout,
                 Table& table, const ManifestReading& reading)
      : text_(text),
        layout_(layout),
        reading_(reading),
        rows_(start, layout.delimiter, reading.spec.quotes, &text),
        table_(table) {}

  void read() {
    const std::size_t first_row = table_.lines.size();
    table_.has_semicolons = table_.has_semicolons || layout_.delimiter == ';';
    add_columns();
    if (layout_.is_file_list) rows_.expect(layout_.kinds);
    std::uint64_t count = 0;
    for (CsvRow row; rows_.next(row);) {
      if (++count % 1024 == 0) reading_.advance(0);
      if (row.line == layout_.first.line && !layout_.is_file_list) {
        rows_.expect(layout_.kinds);
        observe_blanks(row);
      } else if (is_data(row)) {
        add_row(row);
      }
    }
    rows_.require_clear_quotes();
    for (std::size_t i = 0; i < columns_.size(); ++i) {
      if (columns_[i] == kNotFound) continue;
      Cells& cells = table_.columns[columns_[i]];
      cells.spellings.push_back(
          {.first_row = first_row,
           .end_row = cells.size(),
           .blank_before = blanks_follow_ && i > 0,
           .blank_after = blanks_precede_ && i + 1 < columns_.size(),
           .keeps_quotes = rows_.quotes_may_be_text() && has_quotations(cells, first_row)});
    }
  }

 private:
  void add_columns() {
    const std::uint64_t line = layout_.first.line;
    std::vector<std::string> names;
    for (const Column& column : layout_.names) {
      if (!column.name.empty()) names.push_back(column.name);
    }
    table_.begin_columns(std::move(names), layout_.is_file_list, line);
    for (const Column& column : layout_.names) {
      columns_.push_back(column.name.empty() ? kNotFound
                                             : table_.find_or_add_column(column.name, line));
    }
  }

  /// Concatenated files repeat the header.
  [[nodiscard]] bool repeats_header(const CsvRow& row) const {
    return !layout_.is_file_list && columns_.size() > 1 &&
           std::ranges::equal(row.cells, layout_.first.cells, {}, &CsvCell::value, &CsvCell::value);
  }

  [[nodiscard]] bool is_data(const CsvRow& row) const {
    const bool above = row.line < layout_.first.line;
    const bool is_title = above && (reading_.spec.header || !is_file_row(row));
    if (is_title || repeats_header(row)) return false;
    const std::string_view start = row.cells[0].value();
    if (start.starts_with('#') && (above || (columns_.size() > 1 && row.cells.size() == 1))) {
      reading_.omit_comment(row.line, start);
      return false;
    }
    if (above && !layout_.is_file_list) {
      refuse_line(row.line, fmt::format("it names a file, but is above the header on line {0} (if "
                                        "it is a title, set source.header to {0})",
                                        layout_.first.line));
    }
    return true;
  }

  void add_row(const CsvRow& row) {
    if (row.used() > columns_.size()) {
      rows_.require_clear_quotes();
      refuse_line(row.line,
                  fmt::format("it has {} cells, and line {} has {} (put quotes around a "
                              "cell that holds \"{}\", or if that is not the separator, "
                              "set source.delimiter)",
                              row.used(), layout_.first.line, columns_.size(), layout_.delimiter));
    }
    for (std::size_t i = 0; i < std::min(row.cells.size(), columns_.size()); ++i) {
      const CsvCell& cell = row.cells[i];
      if (columns_[i] == kNotFound) continue;
      using Form = CellReference::Form;
      text_.add_cell(
          table_.columns[columns_[i]], cell.text, cell.mark, cell.written,
          cell.written.size() == cell.text.size() ? Form::verbatim : Form::doubled_quotes);
    }
    table_.end_row(row.line);
    observe_blanks(row);
  }

  void observe_blanks(const CsvRow& row) {
    blanks_precede_ = blanks_precede_ && row.blanks_precede;
    blanks_follow_ = blanks_follow_ && row.blanks_follow;
  }

  const ManifestText& text_;
  const TableLayout& layout_;
  const ManifestReading& reading_;
  CsvRows rows_;
  Table& table_;

  /// The table's column for each cell of a row, or `kNotFound` for one that has no name.
  std::vector<std::size_t> columns_;

  /// Whether every delimiter so far has a blank before it, or after it.
  bool blanks_precede_ = true;
  bool blanks_follow_ = true;
};

}  // namespace

void read_delimited(ManifestText& text, std::string_view start, Table& table,
                    const ManifestReading& reading) {
  // The layout is found from the first rows, which may have several lines each.
  const std::int64_t lines = static_cast<std::int64_t>(5 * kSampleRows) +
                             std::min<std::int64_t>(reading.spec.header.value_or(0), INT32_MAX);
  while (std::max(std::ranges::count(start, '\n'), std::ranges::count(start, '\r')) < lines) {
    if (!text.extend(start)) break;
  }
  const std::optional<TableLayout> layout = find_layout(start, reading);
  if (!layout) return;
  if (layout->delimiter == ' ') {
    read_list(text, start, table, reading);
  } else {
    DelimitedTable(text, start, *layout, table, reading).read();
  }
}

}  // namespace stoker
