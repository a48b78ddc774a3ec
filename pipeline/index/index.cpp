#include "pipeline/index/index.hpp"

#include <algorithm>
#include <array>
#include <mutex>

#include "base/text/json.hpp"
#include "base/text/text.hpp"
#include "stoker/errors.hpp"

namespace stoker {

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
  Named& named = *named_;
  named.names.append(name);
  named.name_ends.push_back(named.names.size());
  if (label != Index::kNoLabel || !named.labels.empty()) {
    named.labels.resize(size_, Index::kNoLabel);
    named.labels.push_back(label);
  }
  ++size_;
  fingerprint_.add(groups_.back()).add(name).add(static_cast<std::uint64_t>(label));
}

void IndexBuilder::add_numbered(std::uint64_t count) {
  size_ += count;
  fingerprint_.add(count);
}

void IndexBuilder::hold(const Index& inner) { arrays_[IndexParts::kInner] = {inner.bytes_}; }

void IndexBuilder::wrap(const Index& inner, std::optional<std::vector<std::int64_t>> members) {
  hold(inner);
  size_ = members ? members->size() : to_size(inner.size());
  if (members) set<std::int64_t>(IndexParts::kMembers, std::move(*members));
}

void IndexBuilder::join(const std::vector<std::string>& names, std::span<const Bytes> parts) {
  for (std::size_t part = 0; part < parts.size(); ++part) {
    begin_group(names[part]);
    add_numbered(to_size(Index(parts[part]).size()));
  }
  Packer out;
  out.arrays(parts);
  arrays_[IndexParts::kMembers] = IndexPart::of(out.finish());
}

bool IndexBuilder::fingerprint_labels(std::span<const std::int32_t> labels) {
  if (std::ranges::all_of(labels, [](std::int32_t label) { return label == Index::kNoLabel; })) {
    return false;
  }
  for (const std::int32_t label : labels) fingerprint_.add(static_cast<std::uint64_t>(label));
  return true;
}

IndexParts IndexBuilder::parts(const Catalog& catalog) const {
  IndexParts parts{
      {fingerprint_.value(), content_.value(), versions_.value()}, size_, catalog, groups_};
  parts.arrays.resize(parts.first_table());
  parts.arrays[IndexParts::kGroupStarts] = IndexPart::of(group_starts_);
  parts.arrays[IndexParts::kNames] = {bytes_of(named_->names), named_};
  parts.arrays[IndexParts::kNameEnds] = {bytes_of(named_->name_ends), named_};
  parts.arrays[IndexParts::kLabels] = {bytes_of(named_->labels), named_};
  for (const auto& [number, part] : arrays_) {
    if (number < parts.first_table()) parts.arrays[number] = part;
  }
  for (const auto& [number, part] : tables_) parts.table(number) = part;
  return parts;
}

/// Keeps only a few parts' indexes open, since there may be thousands, each with a file.
class Index::Parts {
 public:
  Parts(Bytes packed, OpenIndexFile open) : open_(std::move(open)) {
    for (Unpacker in(packed); !in.empty();) bytes_.push_back(in.array<std::uint8_t>());
  }

  [[nodiscard]] std::shared_ptr<const Index> at(std::size_t number) const {
    const std::scoped_lock lock(mutex_);
    Recent& recent = recent_.at(number % recent_.size());
    if (!recent.index || recent.number != number) {
      recent = {number, std::make_shared<const Index>(bytes_.at(number), open_)};
    }
    return recent.index;
  }

 private:
  struct Recent {
    std::size_t number = 0;
    std::shared_ptr<const Index> index;
  };

  std::vector<Bytes> bytes_;
  OpenIndexFile open_;
  mutable std::mutex mutex_;
  mutable std::array<Recent, 32> recent_;
};

// NOLINTBEGIN(misc-no-recursion): a pipeline has only a few sources around sources.
Index::Index(Bytes bytes, const OpenIndexFile& open) try : bytes_(bytes) {
  Unpacker in(bytes);
  IndexParts parts = IndexParts::unpack(in);
  if (!in.empty()) user_op_types_ = in.array<std::uint8_t>();
  first_table_ = parts.first_table();
  digests_ = parts.digests;
  size_ = static_cast<std::int64_t>(parts.samples);
  catalog_ = std::move(parts.catalog);
  groups_ = std::move(parts.groups);
  group_starts_ = items_of<std::int64_t>(parts.arrays[IndexParts::kGroupStarts].bytes);
  if (open && !parts.file.empty()) file_ = open(parts.file);
  if (const Bytes inner = parts.arrays[IndexParts::kInner].bytes; !inner.empty()) {
    inner_ = std::make_shared<const Index>(inner, open);
  } else if (const Bytes mixed = parts.arrays[IndexParts::kMembers].bytes; !mixed.empty()) {
    parts_ = std::make_shared<const Parts>(mixed, open);
  }
  for (const IndexPart& part : parts.arrays) {
    if (part.home == IndexPart::Home::file) {
      arrays_.emplace_back(file_.get(), part.at, part.size);
    } else if (part.home == IndexPart::Home::inner && inner_) {
      arrays_.push_back(inner_->arrays_.at(part.at));
    } else {
      arrays_.emplace_back(part.bytes);
    }
  }
  arrays_.emplace_back();
} catch (const std::out_of_range&) {
  throw WorkerError("the index of the data is cut short");
}

std::uint64_t Index::file_bytes() const {
  std::uint64_t bytes = 0;
  for (const Index* index = this; index != nullptr; index = index->inner_.get()) {
    if (index->file_) bytes += index->file_->size();
  }
  return bytes;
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

std::shared_ptr<const Index> Index::part(std::size_t group) const { return parts_->at(group); }

std::string Index::location(std::int64_t sample) const {
  if (parts_) {
    const std::size_t at = group(sample);
    return fmt::format("part \"{}\", {}", groups_[at],
                       part(at)->location(sample - group_start(at)));
  }
  const Index* around = this;
  while (around->inner_ && around->groups_.empty()) around = around->inner_.get();
  if (around->inner_) return key(sample);  // A packed row lies in no file.
  return around->parts_ ? inner_->location(inner_sample(sample)) : catalog_.root + key(sample);
}

std::string Index::key(std::int64_t sample) const {
  if (inner_ && groups_.empty()) return inner_->key(inner_sample(sample));
  if (parts_) {
    const std::size_t at = group(sample);
    return groups_[at] + "/" + part(at)->key(sample - group_start(at));
  }
  if (catalog_.is_stream) {
    const std::int64_t lanes = catalog_.lanes;
    if (sample == kExampleItem) return "its first item";
    if (lanes == 0) return fmt::format("item {}", sample);
    return fmt::format("lane {}, item {}", sample % lanes, sample / lanes);
  }
  const std::size_t at = group(sample);
  std::string key = groups_.at(at);
  if (const auto numbers = array<std::uint64_t>(IndexParts::kNumbers); !numbers.empty()) {
    return key + std::to_string(numbers[to_size(sample)]);
  }
  const auto ends = array<std::uint64_t>(IndexParts::kNameEnds);
  if (ends.empty()) return key + std::to_string(sample - group_starts_[at]);
  return key.append(text_of(array<std::uint8_t>(IndexParts::kNames).row(ends, to_size(sample))));
}
// NOLINTEND(misc-no-recursion)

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
