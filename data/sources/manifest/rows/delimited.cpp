// Reads the rows of CSV and its kin into a table, without titles, comments and repeated headers.

#include <algorithm>

#include "base/text/text.hpp"
#include "data/sources/manifest/rows/table.hpp"
#include "data/sources/manifest/rows/table_layout.hpp"

namespace stoker {
namespace {

/// Whether the quotes around some cells are part of their text. A bare quote in another cell shows
/// that the writer does not quote, so a few cells in quotes must be quotations.
bool has_quotations(const Cells& cells) {
  const auto quoted = to_size(std::ranges::count(cells.marks, Cells::Mark::quoted));
  if (quoted == 0 || 2 * quoted > cells.size()) return false;
  for (std::size_t row = 0; row < cells.size(); ++row) {
    if (cells.marks[row] == Cells::Mark::plain && cells[row].find('"') != kNotFound) return true;
  }
  return false;
}

class DelimitedTable {
 public:
  DelimitedTable(std::string_view text, const TableLayout& layout, const ManifestReading& reading)
      : layout_(layout),
        reading_(reading),
        rows_(text, layout.delimiter, reading.spec.quotes),
        table_{.columns = {},
               .lines = {},
               .is_file_list = layout.is_file_list,
               .has_semicolons = layout.delimiter == ';',
               .text_bytes = text.size(),
               .header_line = layout.is_file_list ? 0 : layout.first.line} {}

  Table read() {
    add_columns();
    if (layout_.is_file_list) rows_.expect(layout_.kinds);
    std::uint64_t count = 0;
    for (CsvRow row; rows_.next(row);) {
      if (++count % 1024 == 0) reading_.advance(0);
      if (row.line == table_.header_line) {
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
      cells.blank_before = blanks_follow_ && i > 0;
      cells.blank_after = blanks_precede_ && i + 1 < columns_.size();
      cells.keeps_quotes = rows_.quotes_may_be_text() && has_quotations(cells);
    }
    return std::move(table_);
  }

 private:
  void add_columns() {
    for (const Column& column : layout_.names) {
      const std::string& name = column.name;
      columns_.push_back(name.empty() ? kNotFound : table_.columns.size());
      if (name.empty()) continue;
      if (std::ranges::count(table_.columns, name, &Cells::name) > 0) {
        refuse_line(layout_.first.line, fmt::format("the header has {} twice", shown(name)));
      }
      table_.add_column(name, layout_.first.line);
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
      if (columns_[i] != kNotFound) table_.columns[columns_[i]].add(cell.text, cell.mark);
    }
    table_.end_row(row.line);
    observe_blanks(row);
  }

  void observe_blanks(const CsvRow& row) {
    blanks_precede_ = blanks_precede_ && row.blanks_precede;
    blanks_follow_ = blanks_follow_ && row.blanks_follow;
  }

  const TableLayout& layout_;
  const ManifestReading& reading_;
  CsvRows rows_;
  Table table_;

  /// The table's column for each cell of a row, or `kNotFound` for one that has no name.
  std::vector<std::size_t> columns_;

  /// Whether every delimiter so far has a blank before it, or after it.
  bool blanks_precede_ = true;
  bool blanks_follow_ = true;
};

}  // namespace

Table read_delimited(std::string_view text, const ManifestReading& reading) {
  const std::optional<TableLayout> layout = find_layout(text, reading);
  if (!layout) return {};
  if (layout->delimiter == ' ') return read_list(text, reading);
  return DelimitedTable(text, *layout, reading).read();
}

}  // namespace stoker
