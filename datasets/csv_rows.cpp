#include "datasets/csv_rows.hpp"

#include <algorithm>
#include <utility>

#include "datasets/characters.hpp"
#include "datasets/table.hpp"

namespace stoker {

std::size_t CsvRow::used() const {
  std::size_t count = cells.size();
  while (count > 0 && cells[count - 1].empty()) --count;
  return count;
}

bool CsvRows::next(CsvRow& row) {
  constexpr std::size_t kMostCells = 20'000;  // Excel has 16,384 columns, and may pad to them.
  while (!rest_.empty()) {
    row.line = line_;
    std::string_view start = rest_;
    std::size_t count = 0;
    for (bool more = true; more;) {
      if (count == kMostCells) refuse_line(row.line, "it has more than 20,000 cells");
      if (count == row.cells.size()) row.cells.emplace_back();
      take_cell(row.cells[count++]);
      more = delimiter_ != '\n' && rest_.starts_with(delimiter_);
      if (more) rest_.remove_prefix(1);
    }
    row.cells.resize(count);
    if (delimiter_ == '\t' && count < width_ && line_ == row.line) {
      split_without_quoting(take_line(start), row);
    }
    take_line(rest_);
    ++line_;
    if (row.used() > 0) return true;
  }
  return false;
}

void CsvRows::split_without_quoting(std::string_view line, CsvRow& row) const {
  if (std::cmp_not_equal(std::ranges::count(line, delimiter_) + 1, width_)) return;
  row.cells.resize(width_);
  for (std::string& cell : row.cells) {
    const std::string_view text = line.substr(0, line.find(delimiter_));
    cell = trimmed(text);
    line.remove_prefix(std::min(line.size(), text.size() + 1));
  }
}

std::string_view CsvRows::after_blanks(std::string_view text) const {
  while (!text.empty() && is_space(text.front()) && !ends_cell(text.front())) text.remove_prefix(1);
  return text;
}

void CsvRows::take_cell(std::string& cell) {
  rest_ = after_blanks(rest_);
  if (rest_.starts_with('"') && take_quoted(cell)) return;
  const std::string_view text(rest_.begin(),
                              std::ranges::find_if(rest_, [&](char c) { return ends_cell(c); }));
  rest_.remove_prefix(text.size());
  cell = trimmed(text);
}

bool CsvRows::take_quoted(std::string& cell) {
  const bool lenient = delimiter_ == '\t' || delimiter_ == '\n';
  cell.clear();
  std::uint64_t breaks = 0;
  std::string_view rest = rest_.substr(1);
  for (;;) {
    const std::size_t quote = rest.find('"');
    if (quote == std::string_view::npos) {
      if (lenient) return false;
      refuse_line(line_, "a quote opens a cell and never closes");
    }
    for (std::string_view part = rest.substr(0, quote); !part.empty();) {
      const std::size_t before = part.size();
      const std::string_view line = take_line(part);
      cell += line;
      if (line.size() == before) break;
      cell += '\n';
      ++breaks;
    }
    rest.remove_prefix(quote + 1);
    if (!rest.starts_with('"')) break;
    cell += '"';
    rest.remove_prefix(1);
  }
  rest = after_blanks(rest);
  const bool encloses = rest.empty() || ends_cell(rest.front());
  // Two stray quotes on different rows would otherwise swallow all that is between them.
  const bool swallows = delimiter_ == '\t' && breaks > 0 && cell.find('\t') != std::string::npos;
  if (lenient && (!encloses || swallows)) return false;
  if (!encloses) {
    refuse_line(line_, "text follows a cell's closing quote (write a quote inside a cell twice)");
  }
  rest_ = rest;
  line_ += breaks;
  return true;
}

}  // namespace stoker
