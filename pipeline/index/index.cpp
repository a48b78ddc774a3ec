#include "pipeline/index/index.hpp"

#include <algorithm>

#include "base/system/log.hpp"
#include "base/text/characters.hpp"
#include "base/text/json.hpp"
#include "base/text/text.hpp"
#include "stoker/errors.hpp"

namespace stoker {
namespace {

/// A column's name in lower case, without the separators between its words.
std::string folded(std::string_view name) {
  std::string result = lower_case(name);
  std::erase_if(result, [](char c) { return c == ' ' || c == '-' || c == '_'; });
  return result;
}

template <class T>
std::span<const T> found_in(const std::map<std::size_t, std::vector<T>>& arrays, std::size_t key) {
  const auto found = arrays.find(key);
  return found == arrays.end() ? std::span<const T>() : found->second;
}

}  // namespace

std::size_t column_named(const Schema& schema, std::string_view name) {
  auto found = std::ranges::find(schema, name, &Column::name);
  if (const std::string loose = folded(name); found == schema.end() && !loose.empty()) {
    found = std::ranges::find(schema, loose, [](const Column& one) { return folded(one.name); });
  }
  return to_size(found - schema.begin());
}

std::vector<std::size_t> columns_named(const Schema& schema, std::string_view alternatives) {
  std::vector<std::size_t> columns;
  while (!alternatives.empty()) {
    const std::string_view name = alternatives.substr(0, alternatives.find(';'));
    const std::size_t column = column_named(schema, name);
    if (column < schema.size()) columns.push_back(column);
    alternatives.remove_prefix(std::min(alternatives.size(), name.size() + 1));
  }
  return columns;
}

void admit(const Catalog& catalog) {
  for (const std::string& note : catalog.notes) log::info(note);
  std::string refusals;
  for (const std::string& one : catalog.refusals) refusals += (refusals.empty() ? "" : "; ") + one;
  if (!refusals.empty()) throw PipelineError("source: " + refusals);
}

std::vector<std::uint8_t> list_stream(const std::string& name, Schema schema, std::int64_t lanes) {
  IndexBuilder index;
  index.fingerprint().add(name);
  index.begin_group("");
  index.add_numbered(1);  // No index is empty.
  return index.finish({std::move(schema), {}, name + " ", {}, {}, /*is_stream=*/true, lanes});
}

void IndexBuilder::begin_group(std::string group) {
  groups_.push_back(std::move(group));
  group_starts_.push_back(static_cast<std::int64_t>(size_));
}

void IndexBuilder::add(std::string_view name, std::int32_t label) {
  names_ += name;
  name_ends_.push_back(names_.size());
  if (label != Index::kNoLabel || !labels_.empty()) {
    labels_.resize(size_, Index::kNoLabel);
    labels_.push_back(label);
  }
  ++size_;
  fingerprint_.add(groups_.back()).add(name).add(static_cast<std::uint64_t>(label));
}

void IndexBuilder::add_numbered(std::uint64_t count) {
  size_ += count;
  fingerprint_.add(count);
}

void IndexBuilder::wrap(const Index& inner, std::optional<std::vector<std::int64_t>> members) {
  inner_ = inner.bytes_;
  size_ = members ? members->size() : to_size(inner.size());
  if (members) members_ = std::move(*members);
}

void IndexBuilder::set_labels(std::vector<std::int32_t> labels) {
  if (std::ranges::count(labels, Index::kNoLabel) == std::ssize(labels)) return;
  labels_ = std::move(labels);
  for (const std::int32_t label : labels_) fingerprint_.add(static_cast<std::uint64_t>(label));
}

void IndexBuilder::set_values(std::size_t column, std::vector<double> values) {
  values_[column] = std::move(values);
}

void IndexBuilder::set_lengths(std::size_t column, std::vector<std::int32_t> lengths) {
  lengths_[column] = std::move(lengths);
}

std::vector<std::uint8_t> IndexBuilder::finish(const Catalog& catalog) const {
  Packer out;
  out.number(fingerprint_.value());
  out.number(content_.value());
  out.number(versions_.value());
  out.number(0);  // The two times, which `set_digests` fills in.
  out.number(0);
  out.number(size_);
  out.texts(catalog.classes);
  out.array(catalog.root);
  out.texts(catalog.notes);
  out.texts(catalog.refusals);
  out.number(catalog.is_stream ? 1 : 0);
  out.number(to_size(catalog.lanes));
  out.texts(groups_);
  out.number(tables_.size());
  out.number(catalog.schema.size());
  std::vector<Bytes> arrays = {bytes_of(group_starts_), bytes_of(names_),  bytes_of(name_ends_),
                               bytes_of(numbers_),      bytes_of(labels_), inner_,
                               bytes_of(members_)};
  for (std::size_t i = 0; i < catalog.schema.size(); ++i) {
    const Column& column = catalog.schema[i];
    out.array(column.name);
    out.number(static_cast<std::uint64_t>(column.kind));
    out.number(static_cast<std::uint64_t>(column.dtype));
    out.number(column.is_text ? 1 : 0);
    out.array(std::span(column.shape.extents).first(column.shape.rank));
    arrays.push_back(bytes_of(found_in(values_, i)));
    arrays.push_back(bytes_of(found_in(lengths_, i)));
  }
  for (const Table& table : tables_) arrays.push_back(table.bytes);
  out.arrays(arrays);
  return out.finish();
}

Index::Index(Bytes bytes) try : bytes_(bytes) {
  Unpacker in(bytes);
  digests_ = {in.number(), in.number(), in.number(), static_cast<std::int64_t>(in.number()),
              static_cast<std::int64_t>(in.number())};
  size_ = static_cast<std::int64_t>(in.number());
  catalog_.classes = in.texts();
  catalog_.root = in.text();
  catalog_.notes = in.texts();
  catalog_.refusals = in.texts();
  catalog_.is_stream = in.number() != 0;
  catalog_.lanes = static_cast<std::int64_t>(in.number());
  groups_ = in.texts();
  const std::uint64_t tables = in.number();
  for (std::uint64_t left = in.number(); left > 0; --left) {
    Column& column = catalog_.schema.emplace_back();
    column.name = in.text();
    column.kind = static_cast<Column::Kind>(in.number());
    column.dtype = static_cast<DType>(in.number());
    column.is_text = in.number() != 0;
    for (const std::int32_t extent : in.array<std::int32_t>()) {
      column.shape.extents.at(column.shape.rank++) = extent;
    }
  }
  group_starts_ = in.array<std::int64_t>();
  names_ = in.text();
  name_ends_ = in.array<std::uint64_t>();
  numbers_ = in.array<std::uint64_t>();
  labels_ = in.array<std::int32_t>();
  if (const Bytes inner = in.array<std::uint8_t>(); !inner.empty()) {
    inner_ = std::make_shared<const Index>(inner);
  }
  members_ = in.array<std::int64_t>();
  while (values_.size() < catalog_.schema.size()) {
    values_.push_back(in.array<double>());
    lengths_.push_back(in.array<std::int32_t>());
  }
  while (tables_.size() < tables) tables_.push_back(in.array<std::uint8_t>());
  if (!in.empty()) user_op_types_ = in.array<std::uint8_t>();
} catch (const std::out_of_range&) {
  throw WorkerError("the index of the data is cut short");
}

void set_digests(std::vector<std::uint8_t>& index, const Index::Digests& digests) {
  copy_bytes(bytes_of(std::span(&digests, 1)), index.data());
}

void add_user_op_types(std::vector<std::uint8_t>& index, Bytes user_op_types) {
  Packer out;
  out.array(user_op_types);
  const std::vector<std::uint8_t> packed = out.finish();
  index.insert(index.end(), packed.begin(), packed.end());
}

std::size_t Index::group(std::int64_t sample) const {
  return to_size(std::ranges::upper_bound(group_starts_, sample) - group_starts_.begin() - 1);
}

std::string Index::key(std::int64_t sample) const {
  if (inner_) return inner_->key(inner_sample(sample));
  if (catalog_.is_stream) {
    const std::int64_t lanes = catalog_.lanes;
    if (sample == kExampleItem) return "its first item";
    if (lanes == 0) return fmt::format("item {}", sample);
    return fmt::format("lane {}, item {}", sample % lanes, sample / lanes);
  }
  const std::size_t at = group(sample);
  std::string key = groups_.at(at);
  if (!numbers_.empty()) return key + std::to_string(numbers_[to_size(sample)]);
  if (name_ends_.empty()) return key + std::to_string(sample - group_starts_[at]);
  const std::uint64_t begin = sample == 0 ? 0 : name_ends_[to_size(sample - 1)];
  return key.append(names_.substr(begin, name_ends_[to_size(sample)] - begin));
}

std::span<const double> require_values(const Index& index, std::string_view key,
                                       std::string_view name) {
  const Schema& schema = index.catalog().schema;
  const std::size_t column = column_named(schema, name);
  if (column == schema.size()) {
    refuse(key, fmt::format("the source has no column \"{}\"; {}", name,
                            suggestion(name, names_in(schema))));
  }
  const auto values = index.values(column);
  if (!values.empty()) return values;
  refuse(key, fmt::format("listing the source does not give one number a sample in \"{}\", as it "
                          "does in a manifest's column of numbers, or through your own source's "
                          "number()",
                          name));
}

}  // namespace stoker
