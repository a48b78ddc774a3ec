#include "workers/wrappers/sample_reader.hpp"

#include <algorithm>

#include "base/system/faults.hpp"
#include "base/text/json.hpp"
#include "base/text/text.hpp"
#include "workers/user/user_calls.hpp"
#include "workers/wrappers/name_columns.hpp"

namespace stoker {

SampleReader::SampleReader(Source& source, const Index& index,
                           const std::vector<std::string>& names, std::string_view where)
    : source_(source), index_(index) {
  const Schema& schema = index.catalog().schema;
  for (std::size_t column = 0; names.empty() && column < schema.size(); ++column) {
    stored_.push_back({schema[column].name, column});
  }
  for (const std::string& name : names) {
    if (std::ranges::count(names, name) > 1) {
      refuse(member_path(where, "columns"), fmt::format("\"{}\" is there twice", name));
    }
    const std::size_t column = column_named(schema, name);
    if (is_name_column(name, schema)) {
      name_columns_.push_back(name);
      has_read_own_files_ = has_read_own_files_ || name == "__file__";
    } else if (column < schema.size()) {
      stored_.push_back({name, column});
    } else {
      refuse(member_path(where, "columns"), fmt::format("the source has no column \"{}\"; {}", name,
                                                        suggestion(name, names_in(schema))));
    }
  }
}

FunctionInput SampleReader::input() const {
  FunctionInput input;
  for (const auto& [name, number] : stored_) {
    const Column& column = index_.catalog().schema[number];
    input.columns.emplace_back(name, public_type(ValueType::of(column)));
    if (column.is_text) input.text.push_back(name);
  }
  for (const std::string& name : name_columns_) {
    input.columns.emplace_back(name, DatumType::bytes());
    input.text.push_back(name);
  }
  return input;
}

NamedSample SampleReader::read(std::int64_t sample, Place place) {
  NamedSample values;
  written_ = 0;
  if (!stored_.empty()) source_.turn_to(index_, sample, place);
  for (const auto& [name, column] : stored_) {
    if (source_.has(index_, sample, column)) values.emplace(name, read_column(sample, column));
  }
  for (const std::string& name : name_columns_) {
    values.emplace(name, Datum::from_bytes(read_name(name, source_, index_, sample)));
  }
  return values;
}

Datum SampleReader::read_column(std::int64_t sample, std::size_t number) {
  const Column& column = index_.catalog().schema[number];
  const Value value = source_.locate(index_, sample, {&number, 1}).value;
  written_ = std::max(written_, value.written(index_.digests().listed));
  has_read_own_files_ = has_read_own_files_ || written_ != 0 || value.whole_file() != nullptr;
  if (column.kind == Column::Kind::bytes) {
    std::vector<std::uint8_t> bytes(value.size());
    value.read(bytes);
    return Datum::from_bytes(std::move(bytes));
  }
  const auto [dtype, shape] = stored_type(source_, column, number, value.size());
  Datum tensor(dtype, {shape.extents.begin(), shape.extents.begin() + shape.rank});
  value.read(tensor.bytes());
  return tensor;
}

void SampleReader::prefetch(std::int64_t sample) {
  for (const Wanted& wanted : stored_) source_.prefetch(index_, sample, wanted.column);
}

}  // namespace stoker
