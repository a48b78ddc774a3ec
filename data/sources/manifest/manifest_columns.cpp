#include "data/sources/manifest/manifest_columns.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <utility>

#include "base/text/characters.hpp"
#include "base/text/text.hpp"
#include "data/sources/shards/shard_listing.hpp"
#include "data/storage/remote/url_secrets.hpp"

namespace stoker::manifest_index {
namespace {

/// Calls `advance` as it goes, which also keeps few pages of large arrays in memory.
template <class T, class Each>
void for_each_item(const Spill<T>& items, const Advance& advance, const Each& each) {
  for (std::size_t at = 0; at < items.size(); ++at) {
    if (at % 65536 == 0) advance(0);
    each(items[at]);
  }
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

template <class T>
void ColumnWriter::digest(const Spill<T>& numbers) {
  if (content_ == nullptr) return;
  if constexpr (std::integral<T>) {
    content_->add(numbers.size());
    for_each_item(numbers, advance_,
                  [&](T number) { content_->add(static_cast<std::uint64_t>(number)); });
  } else {
    for_each_item(numbers, advance_,
                  [&](T number) { content_->add(std::bit_cast<std::uint64_t>(number)); });
  }
}

void ColumnWriter::write_text(Cells cells) {
  catalog_.schema[column_].is_text = true;
  CellFlaws flaws;
  std::string room;
  for (std::size_t row = 0; row < cells.size(); ++row) {
    if (row % 65536 == 0) advance_(0);
    if (cells.marks[row] >= Cells::Mark::missing) flaws.add(row, cells.stored(row));
    if (content_ != nullptr)
      add_with_plain_line_ends(without_signature(cells[row], room), *content_);
  }
  write_flaws(std::move(flaws));
  index_.set_table(table_of(column_, CellPart::data), std::move(cells.text));
  index_.set_table(table_of(column_, CellPart::ends), std::move(cells.ends));
}

// A state must still fit once the URLs have been signed again.
void ColumnWriter::write_files(Cells names) {
  std::string room;
  for (std::size_t row = 0; row < names.size(); ++row) {
    if (row % 65536 == 0) advance_(0);
    index_.fingerprint().add(without_signature(names[row], room));
  }
  write_text(std::move(names));
  catalog_.schema[column_].is_text = false;
}

void ColumnWriter::write_classes(CellClasses classes) {
  for (const std::string& name : classes.names) {
    if (content_ != nullptr) content_->add(name);
  }
  if (is_label_) catalog_.classes = classes.names;
  const std::uint32_t hash = hash_of_classes(classes.names);
  if (classes.has_lists()) {
    write_lists(std::move(classes));
  } else {
    CellNumbers numbers;
    for_each_item(classes.labels, advance_, [&](std::int32_t label) {
      if (label == Index::kNoLabel) numbers.flaws.add(numbers.integers.size());
      numbers.integers.push_back(label);
    });
    write_numbers(std::move(numbers));
  }
  catalog_.schema[column_].classes = hash;
}

void ColumnWriter::write_lists(CellClasses classes) {
  Column& type = catalog_.schema[column_];
  type = {type.name, Column::Kind::tensor, DType::float32,
          Shape::of({static_cast<std::int32_t>(classes.names.size())})};
  CellFlaws flaws;
  std::uint64_t begin = 0;
  for (std::size_t row = 0; row < classes.ends.size(); ++row) {
    const std::span labels = std::span(classes.labels).subspan(begin, classes.ends[row] - begin);
    std::ranges::sort(labels);
    if (!labels.empty() && labels.front() == Index::kNoLabel) flaws.add(row);
    begin = classes.ends[row];
    classes.ends[row] *= sizeof(std::int32_t);
  }
  digest(classes.labels);
  digest(classes.ends);
  write_flaws(std::move(flaws));
  index_.set_table(table_of(column_, CellPart::data), std::move(classes.labels));
  index_.set_table(table_of(column_, CellPart::ends), std::move(classes.ends));
  index_.set_table(table_of(column_, CellPart::is_hot), std::string(1, '1'));
}

void ColumnWriter::write_numbers(CellNumbers numbers) {
  digest(numbers.integers);
  digest(numbers.floats);
  digest(numbers.lengths);

  Column& type = catalog_.schema[column_];
  type = {type.name, Column::Kind::tensor, numbers.dtype(), numbers.shape};
  type.shape.rank == 0 ? write_values(numbers) : write_lengths(std::move(numbers.lengths));
  write_flaws(std::move(numbers.flaws));
  const std::size_t data = table_of(column_, CellPart::data);
  if (type.dtype == DType::int64) index_.set_table(data, std::move(numbers.integers));
  if (type.dtype == DType::float64) index_.set_table(data, std::move(numbers.floats));
  if (type.dtype != DType::float32) return;
  Spill<float> rounded;
  for_each_item(numbers.floats, advance_,
                [&](double number) { rounded.push_back(static_cast<float>(number)); });
  index_.set_table(data, std::move(rounded));
}

void ColumnWriter::write_values(const CellNumbers& numbers) {
  const bool is_rounded = catalog_.schema[column_].dtype == DType::float32;
  Spill<double> values;
  for_each_item(numbers.floats, advance_, [&](double number) {
    values.push_back(is_rounded ? static_cast<float>(number) : number);
  });
  for_each_item(numbers.integers, advance_,
                [&](std::int64_t integer) { values.push_back(static_cast<double>(integer)); });
  for (const CellFlaw& flaw : numbers.flaws.rows) {
    values[flaw.row] = std::numeric_limits<double>::quiet_NaN();
  }
  if (is_label_) {
    Spill<std::int32_t> labels;
    bool has_fraction = false;
    for_each_item(values, advance_, [&](double value) {
      labels.push_back(as_label(value));
      has_fraction =
          has_fraction || (labels.back() == Index::kNoLabel && value > std::floor(value));
    });
    if (!has_fraction) index_.set_labels(std::move(labels));
  }
  index_.set_values(column_, std::move(values));
}

void ColumnWriter::write_lengths(Spill<std::int32_t> lengths) {
  const Column& type = catalog_.schema[column_];
  Shape one = type.shape;
  one.extents[0] = 1;
  const std::uint64_t step = one.elements() * size_of(type.dtype);
  Spill<std::uint64_t> ends;
  std::uint64_t end = 0;
  for (const std::int32_t length : lengths) ends.push_back(end += to_size(length) * step);
  index_.set_table(table_of(column_, CellPart::ends), std::move(ends));
  if (type.varies()) index_.set_lengths(column_, std::move(lengths));
}

void ColumnWriter::write_flaws(CellFlaws flaws) {
  if (content_ != nullptr) {
    content_->add(flaws.rows.size());
    for (const CellFlaw& flaw : flaws.rows) content_->add(flaw.row);
  }
  index_.set_table(table_of(column_, CellPart::flaws), std::move(flaws.rows));
  index_.set_table(table_of(column_, CellPart::problems), std::move(flaws.problems));
}

}  // namespace stoker::manifest_index
