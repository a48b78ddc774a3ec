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
  /// `kind` names the listings in the cache. Change it with any change to what `scan` returns.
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
  // These three run on many threads at once, and throw BadData or IoFault.

  /// By default, inflates gzip.
  [[nodiscard]] virtual DataFile unpack(const DataFile& file, const Advance& advance) const;
  [[nodiscard]] virtual ShardListing scan(const DataFile& file, const Advance& advance) const = 0;

  /// Adjusts a listing. Its result is not cached, so it may depend on more than the shard.
  virtual void arrange(const DataFile& /*file*/, ShardListing& /*listing*/,
                       const Omissions& /*omissions*/, const Advance& /*advance*/) const {}

  /// Lets a format add columns of its own, once all the shards are joined.
  virtual void complete(Schema& /*schema*/) const {}

  static std::span<const Member> members(const Index& index, std::int64_t sample);

  /// Throws BadData if it is `Member::kHuge`.
  Value value_of(const Index& index, std::int64_t sample, const Member& member);

 private:
  Paths paths_;
  LeaveOut leave_out_;
  Accept accept_;
  std::string_view kind_;
  FileSet files_{[this] { return list_again(); }};
};

}  // namespace stoker
