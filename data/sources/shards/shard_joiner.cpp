#include "data/sources/shards/shard_joiner.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/system/faults.hpp"

namespace stoker {
namespace {

/// Only this many columns get lengths in the index, since each takes room for every sample.
constexpr std::size_t kMostWithLengths = 32;

Shape shape_of(const ShardColumn& column) {
  const std::int64_t length = column.runs.empty() ? 0 : column.runs[0].length;
  const auto same = std::ranges::count(column.runs, length, &ShardColumn::Run::length);
  if (length == 0 || same < std::ssize(column.runs)) return Shape::of({Column::kVaries});
  return length == 1 ? Shape{} : Shape::of({static_cast<std::int32_t>(length)});
}

}  // namespace

void ShardJoiner::add(const std::string& name, ShardListing shard) {
  const std::vector<std::uint32_t> columns = add_columns(shard.columns);
  const bool is_named = !shard.name_ends.empty();
  index_.begin_group(name + (is_named ? "/" : ", record "));
  if (is_named) {
    for (std::size_t i = 0; i < shard.samples(); ++i) {
      index_.add(shard.name_of(i), shard.labels[i]);
      member_ends_.push_back(members_.size() + shard.member_ends[i]);
      if (i % 65536 == 0) advance_(0);
    }
  } else {
    index_.add_numbered(shard.samples());
    index_.fingerprint().add(name);
    labels_.append(shard.labels);
  }
  for (Member member : shard.members) {
    if (is_named) member.tag = columns[member.tag];
    index_.content().add(member.size);
    members_.push_back(member);
    if (members_.size() % 65536 == 0) advance_(0);
  }
  advance_(0);
}

IndexBuilder& ShardJoiner::finish(Schema& schema) {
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
  index_.set_table(shard_table::kMembers, std::move(members_));
  index_.set_table(shard_table::kMemberEnds, std::move(member_ends_));
  return index_;
}

// Returns the columns' numbers in the whole source. A column keeps the type it first had.
std::vector<std::uint32_t> ShardJoiner::add_columns(const std::vector<ShardColumn>& columns) {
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

Spill<std::int32_t> ShardJoiner::lengths_of(const ShardColumn& column) const {
  Spill<std::int32_t> lengths;
  lengths.resize(index_.size());
  for (const auto& [first, count, length] : column.runs) {
    std::ranges::fill(std::span(lengths).subspan(first, count), static_cast<std::int32_t>(length));
  }
  advance_(0);
  return lengths;
}

}  // namespace stoker
