#include "data/sources/shards/shard_source.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <utility>

#include "base/system/faults.hpp"
#include "data/storage/cache.hpp"
#include "data/storage/inflate.hpp"
#include "stoker/errors.hpp"

namespace stoker {
namespace {

constexpr std::size_t kMembers = FileSet::kTables;
constexpr std::size_t kMemberEnds = kMembers + 1;

/// Only this many columns get lengths in the index, since each takes room for every sample.
constexpr std::size_t kMostWithLengths = 32;

/// Joins the listings of shards, in order.
class Joiner {
 public:
  Joiner(const std::vector<ShardListing>& shards, const Advance& advance) : advance_(advance) {
    std::size_t members = 0;
    for (const ShardListing& shard : shards) members += shard.members.size();
    members_.reserve(members);
  }

  void add(const std::string& name, ShardListing shard) {
    const std::vector<std::uint32_t> columns = add_columns(shard.columns);
    if (shard.name_ends.empty()) {
      index_.begin_group(name + ", record ");
      index_.add_numbered(shard.samples());
      index_.fingerprint().add(name);
      labels_.insert(labels_.end(), shard.labels.begin(), shard.labels.end());
    } else {
      index_.begin_group(name + "/");
      add_named(shard);
      for (Member& member : shard.members) member.tag = columns.at(member.tag);
    }
    for (const Member& member : shard.members) index_.content().add(member.size);
    members_.insert(members_.end(), shard.members.begin(), shard.members.end());
    advance_(0);
  }

  /// Sets the schema. Nothing may be added afterwards.
  IndexBuilder& finish(Schema& schema) {
    std::size_t with_lengths = 0;
    for (const ShardColumn& found : columns_) {
      Column& column = schema.emplace_back(Column{found.name});
      if (!found.dtype) continue;
      column = {found.name, Column::Kind::tensor, *found.dtype, shape_of(found)};
      if (column.varies() && with_lengths++ < kMostWithLengths) {
        index_.set_lengths(schema.size() - 1, lengths_of(found));
      }
    }
    index_.set_labels(std::move(labels_));
    index_.set_table(kMembers, std::move(members_));
    index_.set_table(kMemberEnds, std::move(member_ends_));
    return index_;
  }

 private:
  /// Returns the columns' numbers in the whole source. A column keeps the type it first had.
  std::vector<std::uint32_t> add_columns(const std::vector<ShardColumn>& columns) {
    std::vector<std::uint32_t> numbers;
    for (const ShardColumn& column : columns) {
      const auto [known, is_new] =
          numbers_.try_emplace(column.name, static_cast<std::uint32_t>(columns_.size()));
      if (is_new) columns_.push_back({column.name, column.dtype});
      numbers.push_back(known->second);
      ShardColumn& joined = columns_[known->second];
      if (joined.dtype != column.dtype) continue;
      for (const auto& [first, count, length] : column.runs) {
        joined.runs.push_back({index_.size() + first, count, length});
      }
    }
    if (columns_.size() <= ShardListing::kMostColumns) return numbers;
    throw BadData(fmt::format("the shards up to this one have more than the limit of {} columns",
                              ShardListing::kMostColumns));
  }

  void add_named(const ShardListing& shard) {
    std::size_t begin = 0;
    for (std::size_t i = 0; i < shard.samples(); ++i) {
      index_.add(std::string_view(shard.names).substr(begin, shard.name_ends[i] - begin),
                 shard.labels[i]);
      begin = shard.name_ends[i];
      member_ends_.push_back(members_.size() + shard.member_ends[i]);
      if (i % 4096 == 0) advance_(0);
    }
  }

  static Shape shape_of(const ShardColumn& column) {
    const std::int64_t length = column.runs.empty() ? 0 : column.runs.front().length;
    const auto same = std::ranges::count(column.runs, length, &ShardColumn::Run::length);
    if (length == 0 || same < std::ssize(column.runs)) return Shape::of({Column::kVaries});
    return length == 1 ? Shape{} : Shape::of({static_cast<std::int32_t>(length)});
  }

  [[nodiscard]] std::vector<std::int32_t> lengths_of(const ShardColumn& column) const {
    std::vector<std::int32_t> lengths(index_.size());
    for (const auto& [first, count, length] : column.runs) {
      std::ranges::fill(std::span(lengths).subspan(first, count),
                        static_cast<std::int32_t>(length));
    }
    advance_(0);
    return lengths;
  }

  const Advance& advance_;
  IndexBuilder index_;
  std::vector<ShardColumn> columns_;
  std::map<std::string, std::uint32_t> numbers_;
  std::vector<Member> members_;
  std::vector<std::uint64_t> member_ends_;
  std::vector<std::int32_t> labels_;
};

}  // namespace

std::vector<std::uint8_t> ShardSource::list(const std::function<void()>& alive) {
  Progress progress(first_of(paths_), alive);
  Omissions omissions(leave_out_, accept_);
  std::vector<DataFile> files = find_files("path", paths_, progress, omissions);
  std::vector<ShardListing> shards(files.size());
  for_each_file("path", files, progress, [&](std::size_t i, const Advance& advance) {
    if (files[i].size == 0) return;
    files[i] = unpack(files[i], advance);
    const auto make = [&](const Advance& working) { return scan(files[i], working).pack(); };
    shards[i] = ShardListing::unpack(cached_bytes(files[i], kind_, advance, make));
    arrange(files[i], shards[i], omissions, advance);
  });

  Catalog catalog;
  catalog.root = common_folder(files);
  const Advance advance = progress.advance();
  Joiner joiner(shards, advance);
  for (std::size_t i = 0; i < files.size(); ++i) {
    const std::string& path = files[i].path;
    for (const auto& [kind, example, count] : shards[i].omitted) {
      omissions.note(kind, fmt::format("{}: {}", path, example), count);
    }
    if (shards[i].samples() == 0) {
      omissions.note(omission::kEmpty,
                     path + (files[i].size == 0 ? ": it is empty" : ": it has no samples"));
    }
    blaming("path", path,
            [&] { joiner.add(path.substr(catalog.root.size()), std::exchange(shards[i], {})); });
  }
  IndexBuilder& index = joiner.finish(catalog.schema);
  if (index.size() == 0 || catalog.schema.empty()) {
    throw PipelineError(fmt::format("source.path: there is nothing to read: {}",
                                    omissions.first_example().empty()
                                        ? first_of(paths_) + ": its samples have no columns"
                                        : omissions.first_example()));
  }
  complete(catalog.schema);
  omissions.report(catalog);
  FileSet::store(files, index);
  progress.finish(index.size());
  return index.finish(catalog);
}

std::vector<Value> ShardSource::stored_values(const Index& index, std::int64_t sample) {
  std::vector<Value> values;
  for (const Member& member : members(index, sample)) {
    values.push_back(value_of(index, sample, member));
  }
  return values;
}

DataFile ShardSource::unpack(const DataFile& file, const Advance& advance) const {
  return inflated_if_gzip(file, limits(), advance);
}

std::span<const Member> ShardSource::members(const Index& index, std::int64_t sample) {
  const auto all = index.table<Member>(kMembers);
  const auto ends = index.table<std::uint64_t>(kMemberEnds);
  if (ends.empty()) return all.subspan(to_size(sample), 1);
  const std::uint64_t begin = sample == 0 ? 0 : ends[to_size(sample - 1)];
  return all.subspan(begin, ends[to_size(sample)] - begin);
}

Value ShardSource::value_of(const Index& index, std::int64_t sample, const Member& member) {
  if (member.size == Member::kHuge) throw BadData("it has 4 GiB or more, which is past the limit");
  return {files_.open(index, index.group(sample)), member.offset, member.size};
}

}  // namespace stoker
