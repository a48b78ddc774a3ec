#include "data/sources/manifest/rows/csv_rows.hpp"

#include <algorithm>
#include <utility>

#include "base/tensor/shape.hpp"
#include "base/text/parse.hpp"
#include "base/text/text.hpp"
#include "data/sources/manifest/rows/manifest_text.hpp"

namespace stoker {
namespace {

bool quotes_are_rare(char delimiter) { return delimiter == '\t' || delimiter == '|'; }

QuoteRule rule_for(Manifest::Quotes quotes, char delimiter) {
  if (quotes == Manifest::Quotes::text) return QuoteRule::none;
  if (quotes == Manifest::Quotes::enclose) return QuoteRule::strict;
  return quotes_are_rare(delimiter) || delimiter == '\n' ? QuoteRule::lenient : QuoteRule::strict;
}

/// If a line has too many cells, assumes that the extra ones are inside its unclosed quote.
void narrow_at_open_quote(CsvRow& line, std::size_t width) {
  const auto open = std::ranges::find_if(line.cells, [](const CsvCell& cell) {
    return cell.mark == Cells::Mark::plain && cell.value().starts_with('"');
  });
  const auto surplus = std::ssize(line.cells) - static_cast<std::ptrdiff_t>(width);
  if (surplus > 0 && surplus < line.cells.end() - open) {
    line.cells.erase(open + 1, open + 1 + surplus);
  }
}

}  // namespace

CellKind kind_of_cell(std::string_view value) {
  if (parse_number<double>(value)) return CellKind::number;
  return has_file_suffix(value) ? CellKind::file : CellKind::other;
}

CsvRows::CsvRows(std::string_view text, char delimiter, Manifest::Quotes quotes, ManifestText* more)
    : rest_(text),
      more_(more),
      delimiter_(delimiter),
      rule_(rule_for(quotes, delimiter)),
      guesses_(quotes == Manifest::Quotes::automatic),
      strays_are_text_(quotes_are_rare(delimiter)) {}

std::string_view CsvRows::take(CsvRow& row) {
  for (;; more_->extend(rest_)) {
    const std::string_view start = rest_;
    if (line_ <= strays_until_) {
      std::string_view line = take_line(rest_);
      take_row(line, delimiter_, rule_, row);
    } else {
      row.may_go_on = more_ != nullptr && more_->may_extend();
      take_row(rest_, delimiter_, rule_, row);
      row.may_go_on = false;
    }
    if (!row.is_cut) return start.substr(0, start.size() - rest_.size());
    rest_ = start;
  }
}

bool CsvRows::next(CsvRow& row) {
  while (!rest_.empty() || (more_ != nullptr && more_->extend(rest_))) {
    row.line = line_;
    const std::string_view text = take(row);
    if (guesses_ && text.find('"') != kNotFound) {
      if (row.breaks > 0) {
        resolve_multiline(text, row);
      } else {
        resolve_single_line(text, row);
        if (line_ > strays_until_) observe_quotes(row, /*ambiguous=*/false);
      }
    }
    line_ += row.breaks + 1;
    if (row.used() > 0) return true;
  }
  return false;
}

void CsvRows::resolve_multiline(std::string_view text, CsvRow& row) {
  const Likeness likeness = likeness_of_lines(text, row);
  const bool is_data = !columns_.empty();
  if (likeness == Likeness::row && strays_are_text_) {
    observe_quotes(row, /*ambiguous=*/true);
    if (is_data) split_.add(row);
    strays_until_ = row.line + row.breaks;
    rest_ = {text.begin(), rest_.end()};
    std::string_view line = take_line(rest_);
    const std::string_view whole_line = line;
    take_row(line, delimiter_, rule_, row);
    resolve_single_line(whole_line, row);
    return;
  }
  const bool misfits = row.cells.size() < columns_.size() || row.used() > columns_.size();
  // A multi-line cell of prose may have as many commas as a row, but seldom has numbers or file
  // names in the right columns.
  const bool all_prose =
      std::ranges::all_of(columns_, [](CellKind kind) { return kind == CellKind::other; });
  const bool is_undecided = is_data && (misfits || (likeness == Likeness::row && !all_prose));
  const bool may_be_rows =
      likeness == Likeness::row || (likeness == Likeness::short_row && strays_are_text_);
  observe_quotes(row, is_undecided || may_be_rows);
  if (is_undecided) {
    undecided_.add(row);
  } else if (is_data && may_be_rows) {
    joined_.add(row);
  }
}

void CsvRows::resolve_single_line(std::string_view text, CsvRow& row) const {
  // If the row has too few cells, but the right number when quotes are ignored, they are text.
  if (strays_are_text_ && row.cells.size() < columns_.size() &&
      std::cmp_equal(std::ranges::count(text, delimiter_) + 1, columns_.size())) {
    take_row(text, delimiter_, QuoteRule::none, row);
  }
}

CsvRows::Likeness CsvRows::likeness_of_lines(std::string_view text, const CsvRow& row) const {
  // Python and Excel end rows with CRLF but keep LF inside cells, so this is surely one row.
  if (text.ends_with("\r\n") && text.find('\r') == text.size() - 2) return Likeness::none;
  const std::size_t width = columns_.empty() ? row.cells.size() : columns_.size();
  std::vector<Likeness> lines;
  std::size_t separators = 0;
  CsvRow alone;
  alone.line = row.line;
  while (!text.empty()) {
    std::string_view line = take_line(text);
    if (trimmed(line).empty()) continue;
    const auto count = to_size(std::ranges::count(line, delimiter_));
    separators += count;
    lines.push_back(Likeness::none);
    // A line this wide is not a row, and splitting it might exceed the limit on cells.
    if (count > width + 1000) continue;
    take_row(line, delimiter_, QuoteRule::lenient, alone);
    if (lines.size() == 1) narrow_at_open_quote(alone, width);
    lines.back() = likeness_of(alone, width);
  }
  // If the quotes had swallowed rows, there would be delimiters between them too.
  if (width > 1 && separators < row.cells.size()) return Likeness::none;
  for (const Likeness least : {Likeness::row, Likeness::short_row}) {
    const auto alike = std::ranges::count_if(lines, [&](Likeness one) { return one >= least; });
    // Two lines that look like rows are weak evidence, unless one has the closing quote.
    if (2 * alike > std::ssize(lines) && (lines.back() >= least || alike > 2)) return least;
  }
  return Likeness::none;
}

CsvRows::Likeness CsvRows::likeness_of(const CsvRow& line, std::size_t width) const {
  if (line.used() > width || line.cells.size() < std::min<std::size_t>(width, 2)) {
    return Likeness::none;
  }
  bool has_match = false;
  bool has_gap = false;
  for (std::size_t i = 0; i < std::min(line.cells.size(), columns_.size()); ++i) {
    const std::string_view value = line.cells[i].value();
    if (columns_[i] == CellKind::other) continue;
    if (!value.empty() && kind_of_cell(value) != columns_[i]) return Likeness::none;
    (value.empty() ? has_gap : has_match) = true;
  }
  if (has_match) return Likeness::row;
  // Prose often ends a line with a comma, and code begins one with a tab.
  if (has_gap || line.cells[0].value().empty()) return Likeness::none;
  return line.cells.size() >= width ? Likeness::row : Likeness::short_row;
}

void CsvRows::observe_quotes(const CsvRow& row, bool ambiguous) {
  for (const CsvCell& cell : row.cells) {
    const bool has_quote = cell.text.find('"') != kNotFound;
    if (cell.mark == Cells::Mark::plain) {
      has_bare_quotes_ = has_bare_quotes_ || has_quote;
    } else if (has_quote || !ambiguous) {
      const bool is_header = columns_.empty();
      // A CSV writer quotes a cell that has a comma, even in a file of one column.
      const bool has_comma = delimiter_ == '\n' && cell.text.find(',') != kNotFound;
      has_escapes_ = has_escapes_ || cell.mark == Cells::Mark::escaped || is_header || has_comma;
    }
  }
}

void CsvRows::AmbiguousRows::add(const CsvRow& row) {
  if (count++ > 0) return;
  first_line = row.line;
  last_line = row.line + row.breaks;
}

void CsvRows::require_clear_quotes() const {
  const bool writer_quotes = has_escapes_ && !has_bare_quotes_;
  const AmbiguousRows& contradicted = writer_quotes ? split_ : joined_;
  const std::uint64_t count = undecided_.count + contradicted.count;
  if (count == 0) return;
  const AmbiguousRows& first = undecided_.count > 0 ? undecided_ : contradicted;
  refuse_line(
      first.first_line,
      fmt::format(R"(a quote opens here and closes on line {}, so these lines are either one row )"
                  R"(or rows with stray quotes ({} in all; set source.quotes to "enclose" for )"
                  R"(one row, or to "text" if no cell is quoted))",
                  first.last_line, count));
}

}  // namespace stoker
