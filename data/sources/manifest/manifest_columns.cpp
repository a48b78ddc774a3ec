#include "data/sources/manifest/manifest_columns.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <utility>

#include "base/text/characters.hpp"
#include "base/text/text.hpp"
#include "data/sources/manifest/manifest_index.hpp"
#include "data/sources/shards/shard_listing.hpp"

namespace stoker::manifest_index {
namespace {

std::vector<float> as_float32(const std::vector<double>& numbers) {
  std::vector<float> rounded(numbers.size());
  std::ranges::transform(numbers, rounded.begin(),
                         [](double number) { return static_cast<float>(number); });
  return rounded;
}

void add_with_plain_line_ends(std::string_view text, Hash& hash) {
  if (text.find('\r') == kNotFound) {
    hash.add(text);
    return;
  }
  std::string plain;
  while (!text.empty()) {
    const std::size_t before = text.size();
    const std::string_view line = take_line(text);
    plain += line;
    if (line.size() < before) plain += '\n';
  }
  hash.add(plain);
}

template <std::integral T>
void add_integers(const std::vector<T>& numbers, Hash& hash) {
  hash.add(numbers.size());
  for (const T number : numbers) hash.add(static_cast<std::uint64_t>(number));
}

}  // namespace

void add_to_fingerprint(const Cells& cells, Hash& fingerprint, const Advance& advance) {
  for (std::size_t row = 0; row < cells.size(); ++row) {
    if (row % 65536 == 0) advance(0);
    if (cells.marks[row] == Cells::Mark::escaped) {
      add_with_plain_line_ends(cells[row], fingerprint);
    } else {
      fingerprint.add(cells.marks[row] == Cells::Mark::plain ? trimmed(cells[row]) : cells[row]);
    }
  }
}

void ColumnWriter::write_text(Cells cells) {
  catalog_.schema[column_].is_text = true;
  std::vector<CellNumbers::Flaw> flaws;
  for (std::size_t row = 0; row < cells.size(); ++row) {
    if (row % 65536 == 0) advance_(0);
    if (cells.marks[row] == Cells::Mark::missing) flaws.push_back({row, {}});
    add_with_plain_line_ends(cells[row], index_.content());
  }
  write_flaws(flaws);
  index_.set_table(table_of(column_, Part::data), std::move(cells.text));
  index_.set_table(table_of(column_, Part::ends), std::move(cells.ends));
}

void ColumnWriter::write_files(Cells names, std::string folder) {
  for (std::size_t row = 0; row < names.size(); ++row) {
    if (row % 65536 == 0) advance_(0);
    index_.fingerprint().add(names[row]);
  }
  index_.set_table(table_of(column_, Part::folder), std::move(folder));
  write_text(std::move(names));
  catalog_.schema[column_].is_text = false;
}

void ColumnWriter::write_classes(CellClasses classes) {
  for (const std::string& name : classes.names) index_.content().add(name);
  if (is_label_) catalog_.classes = classes.names;
  if (classes.has_lists()) {
    write_lists(std::move(classes));
    return;
  }
  CellNumbers numbers;
  numbers.integers.assign(classes.labels.begin(), classes.labels.end());
  for (std::size_t row = 0; row < classes.labels.size(); ++row) {
    if (classes.labels[row] == Index::kNoLabel) numbers.flaws.push_back({row, {}});
  }
  write_numbers(std::move(numbers));
}

void ColumnWriter::write_lists(CellClasses classes) {
  Column& type = catalog_.schema[column_];
  type = {type.name, Column::Kind::tensor, DType::float32,
          Shape::of({static_cast<std::int32_t>(classes.names.size())})};
  std::vector<CellNumbers::Flaw> flaws;
  std::uint64_t begin = 0;
  for (std::size_t row = 0; row < classes.ends.size(); ++row) {
    const std::span labels = std::span(classes.labels).subspan(begin, classes.ends[row] - begin);
    std::ranges::sort(labels);
    if (!labels.empty() && labels.front() == Index::kNoLabel) flaws.push_back({row, {}});
    begin = classes.ends[row];
    classes.ends[row] *= sizeof(std::int32_t);
  }
  add_integers(classes.labels, index_.content());
  add_integers(classes.ends, index_.content());
  write_flaws(flaws);
  index_.set_table(table_of(column_, Part::data), std::move(classes.labels));
  index_.set_table(table_of(column_, Part::ends), std::move(classes.ends));
  index_.set_table(table_of(column_, Part::hot), std::string(1, '1'));
}

void ColumnWriter::write_numbers(CellNumbers numbers) {
  Hash& content = index_.content();
  add_integers(numbers.integers, content);
  for (const double number : numbers.floats) content.add(std::bit_cast<std::uint64_t>(number));
  add_integers(numbers.lengths, content);

  Column& type = catalog_.schema[column_];
  type = {type.name, Column::Kind::tensor, numbers.dtype(), numbers.shape};
  type.shape.rank == 0 ? write_values(numbers) : write_lengths(std::move(numbers.lengths));
  write_flaws(numbers.flaws);
  const std::size_t data = table_of(column_, Part::data);
  if (type.dtype == DType::int64) index_.set_table(data, std::move(numbers.integers));
  if (type.dtype == DType::float64) index_.set_table(data, std::move(numbers.floats));
  if (type.dtype == DType::float32) index_.set_table(data, as_float32(numbers.floats));
}

void ColumnWriter::write_values(const CellNumbers& numbers) {
  std::vector<double> values = numbers.floats;
  if (catalog_.schema[column_].dtype == DType::float32) {
    std::ranges::copy(as_float32(numbers.floats), values.begin());
  }
  values.reserve(index_.size());
  for (const std::int64_t integer : numbers.integers) {
    values.push_back(static_cast<double>(integer));
  }
  for (const auto& flaw : numbers.flaws) {
    values[flaw.row] = std::numeric_limits<double>::quiet_NaN();
  }
  if (is_label_) {
    std::vector<std::int32_t> labels(values.size());
    std::ranges::transform(values, labels.begin(), as_label);
    const auto fraction = [](double value) { return value > std::floor(value); };
    if (std::ranges::none_of(values, fraction)) index_.set_labels(std::move(labels));
  }
  index_.set_values(column_, std::move(values));
}

void ColumnWriter::write_lengths(std::vector<std::int32_t> lengths) {
  const Column& type = catalog_.schema[column_];
  Shape one = type.shape;
  one.extents[0] = 1;
  const std::uint64_t step = one.elements() * size_of(type.dtype);
  std::vector<std::uint64_t> ends;
  ends.reserve(lengths.size());
  std::uint64_t end = 0;
  for (const std::int32_t length : lengths) ends.push_back(end += to_size(length) * step);
  index_.set_table(table_of(column_, Part::ends), std::move(ends));
  if (type.varies()) index_.set_lengths(column_, std::move(lengths));
}

void ColumnWriter::write_flaws(const std::vector<CellNumbers::Flaw>& flaws) {
  std::vector<Flaw> table;
  std::string problems;
  index_.content().add(flaws.size());
  for (const auto& [row, problem] : flaws) {
    index_.content().add(row);
    table.push_back({row, problems.size(), problem.size()});
    problems += problem;
  }
  index_.set_table(table_of(column_, Part::flaws), std::move(table));
  index_.set_table(table_of(column_, Part::problems), std::move(problems));
}

}  // namespace stoker::manifest_index
