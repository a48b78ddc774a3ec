#include "data/sources/manifest/cell_numbers.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "base/text/characters.hpp"
#include "base/text/parse.hpp"
#include "base/text/text.hpp"
#include "pipeline/index/index.hpp"

namespace stoker {
namespace {

struct Number {
  std::int64_t integer = 0;
  double real = 0;
  bool is_float = false;
};

std::optional<Number> number_in(std::string_view text, char decimal_mark) {
  if (const auto integer = parse_number<std::int64_t>(text)) {
    return Number{*integer, static_cast<double>(*integer)};
  }
  constexpr std::string_view kStarts = "0123456789+-.,\xe2tTfFnNiI";
  if (text.size() > 400 || text.substr(0, 1).find_first_of(kStarts) != 0) return std::nullopt;
  // Most floats are written plainly, and need none of what follows.
  if (decimal_mark == '.' && text.find('.') != kNotFound) {
    const auto real = parse_number<double>(text);
    if (real && std::abs(*real) <= std::numeric_limits<float>::max()) return Number{0, *real, true};
  }
  std::string plain = lower_case(text);
  if (plain == "true" || plain == "false") return plain == "true" ? Number{1, 1} : Number{};
  if (plain.starts_with("\xe2\x88\x92")) plain.replace(0, 3, "-");  // The typographic minus.
  if (plain.starts_with('+') && !plain.starts_with("+-")) plain.erase(0, 1);
  if (decimal_mark == ',') {
    if (plain.find('.') != kNotFound) return std::nullopt;
    std::ranges::replace(plain, ',', '.');
  }
  // Digits that overflow int64 are an identifier, so they must not be read as a float.
  if (plain.find_first_not_of("-0123456789") == kNotFound) {
    const auto integer = parse_number<std::int64_t>(plain);
    if (!integer) return std::nullopt;
    return Number{*integer, static_cast<double>(*integer)};
  }
  const auto real = parse_number<double>(plain);
  if (!real || (std::isfinite(*real) && std::abs(*real) > std::numeric_limits<float>::max())) {
    return std::nullopt;
  }
  return Number{0, *real, true};
}

/// Reads "[[1, 2], [3, 4]]". Blanks may stand in place of commas, as NumPy prints arrays.
class ArrayReader {
 public:
  /// False if it is no array of numbers, or is ragged. A lone number is an array of one.
  bool read(std::string_view text) {
    rest_ = text;
    numbers.clear();
    shape = {};
    if (!rest_.starts_with('[')) {
      shape = Shape::of({1});
      return take_number() && rest_.empty();
    }
    shape.extents.fill(-1);
    const bool read = take_list(0) && rest_.empty();
    std::ranges::replace(shape.extents, -1, 0);
    return read;
  }

  std::vector<Number> numbers;
  Shape shape;

 private:
  bool skip(char c) {
    while (!rest_.empty() && is_space(rest_.front())) rest_.remove_prefix(1);
    if (!rest_.starts_with(c)) return false;
    rest_.remove_prefix(1);
    return true;
  }

  bool take_number() {
    const auto ends = [](char c) { return is_space(c) || c == ',' || c == ']'; };
    const std::string_view text(rest_.begin(), std::ranges::find_if(rest_, ends));
    rest_.remove_prefix(text.size());
    const auto number = number_in(text, '.');
    if (number) numbers.push_back(*number);
    return number.has_value();
  }

  bool take_list(std::uint32_t depth) {
    if (depth == Shape::kMaxRank || !skip('[')) return false;
    std::int32_t count = 0;
    for (; !skip(']'); skip(',')) {
      // The first number, or the first empty list, settles the rank.
      const bool nests = shape.rank == 0 ? rest_.starts_with('[') : depth + 1 < shape.rank;
      if (!nests) shape.rank = depth + 1;
      if (++count == INT32_MAX || !(nests ? take_list(depth + 1) : take_number())) return false;
    }
    if (shape.rank == 0) shape.rank = depth + 1;
    std::int32_t& extent = shape.extents.at(depth);
    if (extent < 0) extent = count;
    return extent == count && (count > 0 || depth == 0);
  }

  std::string_view rest_;
};

/// Recognises the usual ways to write "no value". Such a cell has no number, but does not count as
/// evidence that its column is text.
bool means_missing(std::string_view cell) {
  constexpr auto kWords =
      std::to_array<std::string_view>({"", "na", "n/a", "#n/a", "null", "none", "-", "?"});
  if (cell.size() > 4 || (!cell.empty() && is_digit(cell.front()))) return false;
  return std::ranges::count(kWords, lower_case(cell)) > 0;
}

/// The message for a cell that has no number, or an empty string for an empty cell.
std::string problem_in(const Cells& cells, std::size_t row, std::string_view expected) {
  const std::string_view cell = trimmed(cells[row]);
  if (cell.empty() || cells.marks[row] == Cells::Mark::broken) return std::string(cell);
  return shown(cell) + " in the column " + shown(cells.name) + " is not " + std::string(expected);
}

class ColumnReader {
 public:
  ColumnReader(bool arrays, char decimal_mark) : arrays_(arrays), decimal_mark_(decimal_mark) {}

  /// False if the cell has no value.
  bool add(std::string_view cell) {
    if (!arrays_) {
      const auto number = number_in(cell, decimal_mark_);
      push(number.value_or(Number()));
      return number.has_value();
    }
    column_.lengths.push_back(0);
    if (!array_.read(cell)) return false;
    Shape shape = array_.shape;
    const std::int32_t length = std::exchange(shape.extents[0], Column::kVaries);
    if (length > 0 && column_.shape.rank == 0) column_.shape = shape;
    if (length > 0 && column_.shape != shape) return false;
    shortest_ = std::min(shortest_, length);
    longest_ = std::max(longest_, length);
    column_.lengths.back() = length;
    for (const Number& number : array_.numbers) push(number);
    return true;
  }

  [[nodiscard]] std::string_view expected() const {
    if (arrays_) return "an array of numbers like the column's others";
    return decimal_mark_ == ',' ? "a number with a decimal comma and no other separator"
                                : "a number";
  }

  CellNumbers finish() {
    if (arrays_ && longest_ == 0) column_.shape = Shape::of({Column::kVaries});
    if (arrays_ && longest_ > 0 && shortest_ == longest_) column_.shape.extents[0] = longest_;
    return std::move(column_);
  }

 private:
  void push(const Number& number) {
    if (number.is_float) column_.make_floats();
    column_.is_float ? column_.floats.push_back(number.real)
                     : column_.integers.push_back(number.integer);
  }

  bool arrays_;
  char decimal_mark_;
  ArrayReader array_;
  CellNumbers column_;
  std::int32_t shortest_ = INT32_MAX;
  std::int32_t longest_ = 0;
};

}  // namespace

std::optional<CellNumbers> CellNumbers::read(const Cells& cells, char decimal_mark,
                                             const Advance& advance) {
  std::size_t filled = 0;
  std::size_t strings = 0;
  std::size_t arrays = 0;
  bool codes = false;
  for (std::size_t row = 0; row < cells.size(); ++row) {
    if (row % 65536 == 0) advance(0);
    const std::string_view cell = trimmed(cells.gist(row));
    if (means_missing(cell)) continue;
    ++filled;
    strings += cells.marks[row] == Cells::Mark::string ? 1U : 0U;
    if (arrays == 0 && cell.starts_with('[')) arrays = ArrayReader().read(cell) ? 1 : 0;
    codes = codes || (cell.size() > 1 && cell[0] == '0' && is_digit(cell[1]));
  }
  const bool quoted = 2 * strings > filled;
  if (filled == 0 || (quoted && codes)) return std::nullopt;

  ColumnReader reader(arrays > 0, decimal_mark);
  Spill<std::uint64_t> flawed;
  std::size_t others = 0;
  for (std::size_t row = 0; row < cells.size(); ++row) {
    if (row % 1024 == 0) advance(0);
    const std::string_view cell = trimmed(cells.gist(row));
    if (reader.add(cell)) continue;
    flawed.push_back(row);
    if (!means_missing(cell) && (quoted || 2 * ++others > filled)) return std::nullopt;
  }
  CellNumbers column = reader.finish();
  for (const std::uint64_t row : flawed) {
    column.flaws.add(row, problem_in(cells, row, reader.expected()));
  }
  return column;
}

bool CellNumbers::is_number(std::string_view cell, char decimal_mark) {
  return number_in(cell, decimal_mark).has_value();
}

Spill<std::size_t> CellNumbers::prefer_integers(const Cells& cells) {
  if (!is_float) return {};
  const auto whole = [](double value) {
    return std::abs(value) < 0x1p53 && value == std::floor(value);
  };
  const auto fraction = [&](double value) { return std::isfinite(value) && !whole(value); };
  if (shape.rank == 0) {
    const auto wholes = std::ranges::count_if(floats, whole) - std::ssize(flaws.rows);
    Spill<std::size_t> fraction_rows;
    for (std::size_t row = 0; row < floats.size(); ++row) {
      if (fraction(floats[row])) fraction_rows.push_back(row);
    }
    const auto fractions = std::ssize(fraction_rows);
    if (wholes <= fractions || (fractions > 1 && 10 * fractions > wholes)) return {};
    if (fractions > 0) return fraction_rows;
    for (std::size_t row = 0; row < floats.size(); ++row) {
      if (std::isfinite(floats[row])) continue;
      floats[row] = 0;
      flaws.add(row, problem_in(cells, row, "a whole number like the column's others"));
    }
    std::ranges::sort(flaws.rows, {}, &CellFlaw::row);
  }
  if (!std::ranges::all_of(floats, whole)) return {};
  for (const double value : std::exchange(floats, {}))
    integers.push_back(static_cast<std::int64_t>(value));
  is_float = false;
  return {};
}

void CellNumbers::make_floats() {
  if (std::exchange(is_float, true)) return;
  for (const std::int64_t integer : std::exchange(integers, {})) {
    floats.push_back(static_cast<double>(integer));
  }
}

void CellNumbers::drop(const RowMask& rows) {
  if (rows.empty()) return;
  Shape one = shape;
  one.extents[0] = 1;
  Spill<std::uint64_t> ends;
  Spill<CellFlaw> kept_flaws;
  const CellFlaw* flaw = flaws.rows.begin();
  std::uint64_t kept = 0;
  std::uint64_t end = 0;
  for (std::size_t row = 0; row < rows.size(); ++row) {
    ends.push_back(end += shape.rank == 0 ? 1 : to_size(lengths[row]) * one.elements());
    if (flaw != flaws.rows.end() && flaw->row == row) {
      if (!rows[row]) kept_flaws.push_back({kept, flaw->problem_begin, flaw->problem_size});
      ++flaw;
    }
    if (!rows[row]) ++kept;
  }
  flaws.rows = std::move(kept_flaws);
  is_float ? drop_rows(floats, ends, rows) : drop_rows(integers, ends, rows);
  drop_rows(lengths, rows);
}

DType CellNumbers::dtype() const {
  if (!is_float) return DType::int64;
  const auto damaged = [](double value) {
    return std::abs(value) > 0x1p24 && static_cast<double>(static_cast<float>(value)) != value;
  };
  return std::ranges::any_of(floats, damaged) ? DType::float64 : DType::float32;
}

}  // namespace stoker
