#pragma once

#include <span>
#include <string_view>

#include "data/sources/shards/shard_listing.hpp"
#include "data/sources/source.hpp"
#include "data/storage/file_set.hpp"

namespace stoker {

/// The base of sources whose files must be scanned to find their samples, such as tars. It scans
/// the shards in parallel, caches each one's listing, and joins them, one group for each shard.
class ShardSource : public Source {
 public:
  /// `kind` names the listings, in the cache and beside the data. Change it with any change to what
  /// `scan` returns.
  template <class Spec>
  ShardSource(const Spec& spec, std::string_view kind, const Limits& limits)
      : Source(limits),
        paths_(spec.path),
        leave_out_(spec.leave_out),
        accept_(spec.accept),
        kind_(kind) {}

  std::vector<std::uint8_t> list(const std::function<void()>& alive) final;
  std::vector<Value> stored_values(const Index& index, std::int64_t sample) final;

 protected:
  // These four run on many threads at once, and throw BadData or IoFault.

  /// By default, inflates gzip.
  [[nodiscard]] virtual DataFile unpack(const DataFile& file, const Advance& advance) const;
  [[nodiscard]] virtual ShardListing scan(const DataFile& file, const Advance& advance) const = 0;

  /// Another file that `arrange` reads for this shard, if there is one.
  [[nodiscard]] virtual std::optional<std::string> side_file(const DataFile& /*file*/) const {
    return std::nullopt;
  }

  /// Adjusts a listing. That may depend on the side file, and on what `omissions` accepts.
  virtual void arrange(const DataFile& /*file*/, ShardListing& /*listing*/,
                       const Omissions& /*omissions*/, const Advance& /*advance*/) const {}

  /// Whether samples have names, and may have several members.
  [[nodiscard]] virtual bool has_names() const { return false; }

  /// The keys of JSON members that are to be columns.
  [[nodiscard]] virtual std::vector<std::string> json_columns() const { return {}; }

  /// Lets a format add columns of its own, once all the shards are joined.
  virtual void complete(Schema& /*schema*/) const {}

  static std::span<const Member> members(const Index& index, std::int64_t sample);

  /// Throws BadData if it is `Member::kHuge`.
  Value value_of(const Index& index, std::int64_t sample, const Member& member);

  FileSet& file_set() { return files_; }

 private:
  struct Listed;

  [[nodiscard]] ListingKey key_of(const std::vector<DataFile>& files, const Advance& advance) const;
  [[nodiscard]] Listed list_shard(const DataFile& file, const Omissions& omissions,
                                  const Advance& advance) const;
  [[nodiscard]] IndexParts make_index(const ListingKey& key, std::vector<DataFile>& files,
                                      const Omissions& omissions, Progress& progress) const;
  [[nodiscard]] IndexParts join(std::string_view root, const std::vector<DataFile>& files,
                                const Omissions& earlier, const Advance& advance,
                                const std::function<Listed(std::size_t)>& listing_of) const;

  Paths paths_;
  LeaveOut leave_out_;
  Accept accept_;
  std::string_view kind_;
  FileSet files_{[this] { return list_again(); }};
};

}  // namespace stoker
