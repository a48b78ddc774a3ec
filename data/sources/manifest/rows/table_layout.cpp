#include "data/sources/manifest/rows/table_layout.hpp"

#include <algorithm>
#include <map>
#include <tuple>
#include <utility>

#include "base/system/faults.hpp"
#include "base/text/json.hpp"
#include "base/text/parse.hpp"
#include "base/text/text.hpp"
#include "data/sources/manifest/rows/table.hpp"

namespace stoker {
namespace {

/// A possible delimiter, with the first rows as it splits them.
struct Candidate {
  [[nodiscard]] const CsvRow& first() const { return rows[header]; }

  /// Candidates are compared by this score. A file name in the first cell breaks ties.
  [[nodiscard]] auto score() const {
    return std::tuple(has_known_names, support, has_file_suffix(first().cells[0].value()));
  }

  char delimiter = '\n';
  std::vector<CsvRow> rows;

  /// The index in `rows` of the header, or of the first row of a list that has none.
  std::size_t header = 0;
  bool has_known_names = false;

  /// How many rows fit the header's width.
  std::size_t support = 0;
};

/// NumPy puts "# " before a header.
Schema names_in(const CsvRow& header) {
  Schema names;
  for (const CsvCell& cell : header.cells) {
    std::string_view name = cell.value();
    if (names.empty() && name.starts_with('#')) name.remove_prefix(1);
    names.push_back({std::string(trimmed(name))});
  }
  return names;
}

/// Whether the pipeline names any columns, and this row has them all.
bool has_known_names(const CsvRow& row, const Manifest& spec) {
  const Schema names = names_in(row);
  bool any = false;
  for (const auto* known : {&spec.files, &spec.labels, &spec.text, &spec.floats}) {
    for (const std::string& name : *known) {
      if (column_named(names, name) == names.size()) return false;
      any = true;
    }
  }
  return any;
}

std::vector<CsvRow> sample_of(std::string_view text, char delimiter, const Manifest& spec) {
  const auto titles = to_size(spec.header.value_or(1) - 1);
  std::vector<CsvRow> rows;
  CsvRows reader(text, delimiter, spec.quotes);
  try {
    for (CsvRow row; rows.size() < kSampleRows && reader.next(row);) {
      if (row.line > titles) rows.push_back(row);
    }
  } catch (const BadData&) {
    // While guessing, ignore it. It is thrown again later if this delimiter is chosen.
    if (spec.delimiter && rows.empty()) throw;
  }
  return rows;
}

/// The first row that has the most common width. Narrower rows above it are titles.
std::size_t first_of_usual_width(const std::vector<CsvRow>& rows, std::size_t least) {
  std::map<std::size_t, std::size_t> widths;
  for (const CsvRow& row : rows) {
    if (row.used() >= least) ++widths[row.used()];
  }
  if (widths.empty()) return rows.size();
  const auto usual = std::ranges::max_element(widths, {}, [](auto pair) { return pair.second; });
  const auto is_wide = [&](const CsvRow& row) { return row.used() >= usual->first; };
  return to_size(std::ranges::find_if(rows, is_wide) - rows.begin());
}

/// Whether this is one column of text with a few delimiters in it, not a table under long titles.
bool has_only_stray_delimiters(const Candidate& candidate) {
  const std::span above = std::span(candidate.rows).first(candidate.header);
  const bool is_list = has_file_suffix(candidate.first().cells[0].value());
  const std::size_t unlabelled = is_list ? to_size(std::ranges::count_if(above, is_file_row)) : 0;
  const std::size_t titles = above.size() - unlabelled;
  const std::size_t data = candidate.support + unlabelled;
  return 2 * candidate.support < candidate.rows.size() - above.size() ||
         (titles > 0 && (data < 2 || 2 * data < titles));
}

std::optional<Candidate> candidate_with(std::string_view text, char delimiter,
                                        const Manifest& spec) {
  Candidate candidate{delimiter, sample_of(text, delimiter, spec)};
  const std::vector<CsvRow>& rows = candidate.rows;
  if (rows.empty()) return std::nullopt;
  const std::size_t least = delimiter == '\n' ? 1 : 2;
  const auto is_known = [&](const CsvRow& row) {
    return row.cells.size() >= least && has_known_names(row, spec);
  };
  if (spec.header) {
    if (std::cmp_not_equal(rows[0].line, *spec.header)) return std::nullopt;
  } else {
    candidate.header = to_size(std::ranges::find_if(rows, is_known) - rows.begin());
    if (candidate.header == rows.size()) candidate.header = first_of_usual_width(rows, least);
    if (candidate.header == rows.size() && spec.delimiter) candidate.header = 0;
    if (candidate.header == rows.size()) return std::nullopt;
  }
  candidate.has_known_names = is_known(candidate.first());
  const std::size_t width = candidate.first().cells.size();
  candidate.support = to_size(std::ranges::count_if(
      std::span(rows).subspan(candidate.header),
      [&](const CsvRow& row) { return row.cells.size() >= least && row.used() <= width; }));
  const bool is_guess = !candidate.has_known_names && !spec.delimiter;
  if (is_guess && (width < least || has_only_stray_delimiters(candidate))) return std::nullopt;
  if (delimiter == '\n') candidate.support = 0;
  return candidate;
}

std::optional<Candidate> best_candidate(std::string_view text, const ManifestReading& reading) {
  std::optional<Candidate> best = candidate_with(text, '\n', reading.spec);
  std::optional<char> tied_with;
  for (const char delimiter : kDelimiters) {
    reading.advance(0);
    auto other = candidate_with(text, delimiter, reading.spec);
    if (!other) continue;
    if (!best || other->score() > best->score()) {
      best = std::move(other);
      tied_with.reset();
    } else if (other->score() == best->score() && other->first().line == best->first().line) {
      tied_with = delimiter;
    }
  }
  // Tabs win a tie, since they are not found in every row by chance.
  if (tied_with && best->delimiter != '\t') {
    refuse_line(best->first().line,
                fmt::format(R"(both "{}" and "{}" cut this line and those below it into cells )"
                            "(set source.delimiter to the one that is meant)",
                            best->delimiter, *tied_with));
  }
  return best;
}

bool is_list_between_blanks(std::string_view text, const Candidate& best) {
  const std::size_t lines = count_list_lines(text);
  // In "a.jpg 1,2" the comma is part of the label.
  const std::string_view cell = best.first().cells[0].value();
  const bool has_label = names_file(cell) && !has_file_suffix(cell);
  return lines > best.support || (lines > 0 && lines == best.support && has_label);
}

/// Whether the row that would be the header is a file and perhaps a label.
bool starts_list(const CsvRow& first) {
  const auto is_file = [](const CsvCell& cell) { return has_file_suffix(cell.value()); };
  const bool numbered = first.used() == 2 && !first.cells[0].value().empty() &&
                        parse_number<std::int64_t>(first.cells[1].value());
  if (!numbered && std::ranges::none_of(first.cells, is_file)) return false;
  if (first.used() > 2 || (!numbered && !is_file(first.cells[0]))) {
    refuse_line(first.line,
                "this looks like data; put a header that names the columns above it, or if this "
                "is the header, give its line in source.header");
  }
  return true;
}

/// Refuses a header that may be a title: one that has blanks after its commas, as prose does, above
/// a row that has none and could itself be a header.
void require_clear_header(const Candidate& table) {
  if (table.delimiter == '\n' || table.header + 1 == table.rows.size()) return;
  const CsvRow& next = table.rows[table.header + 1];
  const auto is_name = [](const CsvCell& cell) {
    return !cell.value().empty() && kind_of_cell(cell.value()) == CellKind::other;
  };
  const auto is_prose = [](const CsvRow& row) {
    return std::ranges::any_of(std::span(row.cells).subspan(1),
                               [](const CsvCell& cell) { return cell.text.starts_with(' '); });
  };
  if (!is_prose(table.first()) || is_prose(next) || !std::ranges::all_of(next.cells, is_name)) {
    return;
  }
  refuse_line(table.first().line,
              fmt::format("this is either the header, or a title above a header on line {} (set "
                          "source.header to {} or {})",
                          next.line, table.first().line, next.line));
}

/// A column is of a kind if most of its cells are, in the rows that have no stray quote.
std::vector<CellKind> kinds_in(std::span<const CsvRow> rows, std::size_t width) {
  const auto has_stray = [](const CsvCell& cell) {
    return cell.mark == Cells::Mark::plain && cell.text.find('"') != kNotFound;
  };
  std::vector<std::map<CellKind, std::size_t>> counts(width);
  for (const CsvRow& row : rows) {
    if (std::ranges::any_of(row.cells, has_stray)) continue;
    for (std::size_t i = 0; i < std::min(width, row.cells.size()); ++i) {
      ++counts[i][kind_of_cell(row.cells[i].value())];
    }
  }
  std::vector<CellKind> kinds;
  for (const auto& count : counts) {
    const auto most = std::ranges::max_element(count, {}, [](auto pair) { return pair.second; });
    kinds.push_back(most == count.end() ? CellKind::other : most->first);
  }
  return kinds;
}

void check_layout_keys(const Manifest& spec) {
  if (spec.header && *spec.header < 1) {
    refuse("source.header", fmt::format("expected a line, from 1, found {}", *spec.header));
  }
  if (!spec.delimiter) return;
  const std::string& given = *spec.delimiter;
  if (given.size() != 1 || (given[0] & 0x80) != 0 || given == "\"" || given == "\r") {
    refuse("source.delimiter",
           R"(expected one ASCII character, such as "," or "\t", found )" + shown(given));
  }
}

}  // namespace

bool is_file_row(const CsvRow& row) {
  return std::ranges::any_of(row.cells,
                             [](const CsvCell& cell) { return names_file(cell.value()); });
}

std::optional<TableLayout> find_layout(std::string_view text, const ManifestReading& reading) {
  const Manifest& spec = reading.spec;
  check_layout_keys(spec);
  if (spec.delimiter == " ") return TableLayout{' '};
  const std::optional<Candidate> best = spec.delimiter
                                            ? candidate_with(text, spec.delimiter->front(), spec)
                                            : best_candidate(text, reading);
  if (!best && spec.header) {
    refuse_line(to_size(*spec.header), "no row begins here, though source.header says so");
  }
  if (!best) return std::nullopt;
  const bool is_guess = !best->has_known_names && !spec.header;
  if (is_guess && !spec.delimiter && is_list_between_blanks(text, *best)) return TableLayout{' '};

  TableLayout layout{best->delimiter, best->first(), is_guess && starts_list(best->first())};
  if (layout.is_file_list) {
    layout.names = {{"path"}, {"label"}};
    layout.names.resize(layout.first.used());
  } else {
    if (is_guess) require_clear_header(*best);
    layout.names = names_in(layout.first);
  }
  const std::size_t data = best->header + (layout.is_file_list ? 0 : 1);
  layout.kinds = kinds_in(std::span(best->rows).subspan(data), layout.names.size());
  return layout;
}

}  // namespace stoker
