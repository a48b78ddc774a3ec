#pragma once

#include <map>
#include <string>
#include <vector>

#include "data/sources/shards/shard_listing.hpp"
#include "data/storage/file_set.hpp"

namespace stoker {

/// The tables in the index of shards. Stored listings hold this layout.
namespace shard_table {

constexpr std::size_t kMembers = FileSet::kTables;

/// Where each sample ends in `kMembers`. Empty if each has one member.
constexpr std::size_t kMemberEnds = kMembers + 1;

/// A byte for each file, which is 1 if it is read through a copy in the cache.
constexpr std::size_t kUnpacked = kMembers + 2;

}  // namespace shard_table

/// Joins the listings of shards, in order, with a group for each.
class ShardJoiner {
 public:
  explicit ShardJoiner(const Advance& advance) : advance_(advance) {}

  /// Throws BadData.
  void add(const std::string& name, ShardListing shard);

  /// Sets the schema. Nothing may be added afterwards.
  IndexBuilder& finish(Schema& schema);

 private:
  std::vector<std::uint32_t> add_columns(const std::vector<ShardColumn>& columns);
  [[nodiscard]] Spill<std::int32_t> lengths_of(const ShardColumn& column) const;

  const Advance& advance_;
  IndexBuilder index_;
  std::vector<ShardColumn> columns_;
  std::map<std::string, std::uint32_t> numbers_;
  Spill<Member> members_;
  Spill<std::uint64_t> member_ends_;
  Spill<std::int32_t> labels_;
};

}  // namespace stoker
