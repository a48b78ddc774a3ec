#pragma once

// Keeps any ranges of objects on this machine's disk, for all of a user's ranks and jobs. It
// downloads nothing itself. A fault of the cache is never an error: what is damaged or evicted is
// a miss, and what has no room is not kept.

#include <atomic>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "data/storage/cache/cache_locks.hpp"
#include "data/storage/cache/range_file.hpp"

namespace stoker {

class RangeCache;

/// Tells the machine's other processes that this one is getting a range, so that they wait for it.
/// The claim ends with this object, or with the process.
class RangeClaim {
 public:
  /// Whole pages, except where the object ends.
  [[nodiscard]] ByteRange range() const { return range_; }

  /// Keeps the bytes of `range()`, and spares them from eviction until they are read, for a minute
  /// at most. It ends the claim. False means that there was no room.
  bool fill(Bytes bytes);

 private:
  friend class RangeCache;

  RangeClaim(RangeCache& cache, const CachedObject& object, ByteRange range, CacheLocks::Held lock)
      : cache_(&cache), object_(object), range_(range), lock_(std::move(lock)) {}

  RangeCache* cache_;
  CachedObject object_;
  ByteRange range_;
  CacheLocks::Held lock_;
};

/// Any thread may use it.
class RangeCache {
 public:
  using Fetch = std::function<void(std::uint64_t offset, MutableBytes out)>;

  /// With an empty `root` it keeps nothing.
  RangeCache(std::string root, std::optional<std::uint64_t> limit);

  /// Fills all of `out` and returns true, or else leaves any bytes in it.
  bool read(const CachedObject& object, std::uint64_t offset, MutableBytes out);

  /// Keeps the whole pages among `bytes`, and the object's end. False means that there was no room.
  bool write(const CachedObject& object, std::uint64_t offset, Bytes bytes);

  /// Reads from the cache. On a miss, it waits a few seconds for whoever has claimed the range, and
  /// calls `alive` meanwhile. Failing that, it calls `fetch` for the pages, and keeps them.
  void read_through(const CachedObject& object, std::uint64_t offset, MutableBytes out,
                    const Fetch& fetch, const std::function<void()>& alive);

  /// For prefetching: claims the parts of a range that are neither cached nor claimed, and spares
  /// the cached ones from eviction. It does not wait.
  std::vector<RangeClaim> claim(const CachedObject& object, ByteRange range);

  /// How many bytes a machine may prefetch without evicting what it is reading. It is 0 for a
  /// moment after there was no room.
  std::uint64_t room_ahead();

 private:
  friend class RangeClaim;

  bool keep(const CachedObject& object, std::uint64_t offset, Bytes bytes, RangeUse use);
  bool keep_in(const RangeFile::Name& name, std::uint64_t offset, Bytes bytes, RangeUse use);
  std::vector<ByteRange> missing(const CachedObject& object, ByteRange range);
  bool wait_for_claims(const CachedObject& object, ByteRange range,
                       const std::function<void()>& alive);
  [[nodiscard]] bool is_refusing() const;

  std::string root_;
  std::optional<std::uint64_t> limit_;
  CacheLocks locks_;
  std::atomic<std::int64_t> refusing_until_ = 0;
  std::atomic<std::int64_t> room_measured_at_ = 0;
  std::atomic<std::uint64_t> room_ahead_ = 0;
  std::atomic<std::uint64_t> stalled_claim_ =
      0;  ///< The address of one that was waited for in vain.
};

/// The cache that this process's environment names. Throws PipelineError if STOKER_CACHE_SIZE is
/// malformed.
RangeCache& machine_cache();

}  // namespace stoker
