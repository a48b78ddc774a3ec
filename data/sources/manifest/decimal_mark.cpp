#include "data/sources/manifest/decimal_mark.hpp"

#include <algorithm>
#include <optional>

#include "base/text/characters.hpp"
#include "base/text/text.hpp"
#include "data/sources/manifest/cell_numbers.hpp"

namespace stoker {
namespace {

/// The rows that hold a number with this decimal mark. Empty unless it makes the column numbers.
std::vector<std::size_t> rows_with_mark(const Cells& cells, char mark, const Advance& advance) {
  std::vector<std::size_t> rows;
  if (cells.text.find(mark) == kNotFound) return rows;
  for (std::size_t row = 0; row < cells.size(); ++row) {
    if (row % 65536 == 0) advance(0);
    const std::string_view cell = trimmed(cells[row]);
    if (cell.find(mark) != kNotFound && CellNumbers::is_number(cell, mark)) rows.push_back(row);
  }
  if (!rows.empty() && !CellNumbers::read(cells, mark, advance)) rows.clear();
  return rows;
}

/// Whether the mark may be a thousands separator, as in "1.200" and "-12,345".
bool may_group_thousands(std::string_view number) {
  if (number.starts_with('-')) number.remove_prefix(1);
  const std::size_t mark = number.find_first_of(".,");
  return mark >= 1 && mark <= 3 && number.size() == mark + 4 && !number.starts_with('0') &&
         std::ranges::count_if(number, is_digit) + 1 == std::ssize(number);
}

}  // namespace

char find_decimal_mark(const Table& table, std::span<const Cells* const> columns,
                       const ManifestReading& reading) {
  if (reading.spec.decimal == Manifest::Decimal::comma) return ',';
  if (reading.spec.decimal == Manifest::Decimal::point || !table.has_semicolons) return '.';
  const Cells* ambiguous = nullptr;
  std::vector<std::size_t> ambiguous_rows;
  for (const char mark : {',', '.'}) {
    for (const Cells* const cells : columns) {
      std::vector<std::size_t> rows = rows_with_mark(*cells, mark, reading.advance);
      const auto is_unclear = [&](std::size_t row) {
        return may_group_thousands(trimmed((*cells)[row]));
      };
      if (!std::ranges::all_of(rows, is_unclear)) return mark;
      if (ambiguous != nullptr || rows.empty()) continue;
      ambiguous = cells;
      ambiguous_rows = std::move(rows);
    }
  }
  if (ambiguous == nullptr) return '.';
  refuse_line(
      table.lines[ambiguous_rows.front()],
      fmt::format(R"({} in the column {} may be a fraction or thousands ({} in all; set )"
                  R"(source.decimal to "point" or "comma", and write thousands with no mark))",
                  shown(trimmed((*ambiguous)[ambiguous_rows.front()])), shown(ambiguous->name),
                  ambiguous_rows.size()));
}

void require_no_other_mark(const Cells& cells, char mark, std::span<const std::uint64_t> lines,
                           const Advance& advance) {
  const std::vector<std::size_t> rows = rows_with_mark(cells, mark == ',' ? '.' : ',', advance);
  if (rows.empty()) return;
  refuse_line(
      lines[rows.front()],
      fmt::format(R"({} in the column {} is a number only if source.decimal is "{}" ({} in )"
                  "all; set that, or if the column is text, name it in source.text)",
                  shown(trimmed(cells[rows.front()])), shown(cells.name),
                  mark == ',' ? "point" : "comma", rows.size()));
}

}  // namespace stoker
