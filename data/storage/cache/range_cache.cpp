#include "data/storage/cache/range_cache.hpp"

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <map>
#include <mutex>
#include <thread>

#include "base/system/clock.hpp"
#include "base/system/log.hpp"
#include "base/system/traffic.hpp"
#include "data/storage/cache/cache_folder.hpp"
#include "data/storage/cache/cache_room.hpp"

namespace stoker {
namespace {

/// A claim's process may be stopped, or far behind, so a reader waits only this long for it.
constexpr double kClaimPatience = 3;
constexpr std::chrono::milliseconds kClaimPoll{1};

/// After there was no room, writes are refused for this long without looking again.
constexpr std::int64_t kRefusalNanoseconds = 1'000'000'000;

/// Calls `each` with the file and the range in it, for each file that a range of the object lies
/// in, until it returns false.
bool all_files(const CachedObject& object, ByteRange range, const auto& each) {
  for (std::uint64_t at = range.offset; at < range.end();) {
    const std::uint64_t offset = at % RangeFile::kSpan;
    const std::uint64_t size = std::min(RangeFile::kSpan - offset, range.end() - at);
    if (!each(RangeFile::Name::of(object, at), ByteRange{offset, size}, at - range.offset)) {
      return false;
    }
    at += size;
  }
  return true;
}

bool is_inside(const CachedObject& object, ByteRange range) {
  return range.offset <= object.size && range.size <= object.size - range.offset;
}

ByteRange addresses_of(const CachedObject& object, ByteRange range) {
  return {CacheLocks::address_of(object.key[0]) + range.offset, range.size};
}

/// Reads through one of the few files that this thread keeps open.
bool read_range_file(const std::string& root, const RangeFile::Name& name, std::uint64_t offset,
                     MutableBytes out) {
  struct Recent {
    std::string root;
    std::vector<RangeFile> files = std::vector<RangeFile>(32);
  };
  thread_local Recent recent;
  if (recent.root != root) recent = {root};
  RangeFile& file = recent.files[name.key[0] % recent.files.size()];
  if (!file || file.name() != name || file.read(offset, out) != RangeFile::Found::whole) {
    // Since it was opened, the file may have gained pages, or been evicted.
    file = RangeFile::open(root, name);
    const RangeFile::Found found = file ? file.read(offset, out) : RangeFile::Found::absent;
    if (found == RangeFile::Found::damaged && file.drop({offset, out.size()})) {
      count_traffic(&Traffic::cache_repairs);
      static std::atomic_flag warned;
      if (!warned.test_and_set()) {
        log::warn("part of the cache in " + root + " was damaged, and is downloaded again");
      }
    }
    if (found != RangeFile::Found::whole) return false;
  }
  file.note_use(RangeUse::now);
  return true;
}

}  // namespace

bool RangeClaim::fill(Bytes bytes) {
  const CacheLocks::Held released = std::move(lock_);
  return cache_->keep(object_, range_.offset, bytes, RangeUse::soon);
}

RangeCache::RangeCache(std::string root, std::optional<std::uint64_t> limit)
    : root_(std::move(root)), limit_(limit), locks_(root_.empty() ? "" : root_ + "/claims") {}

bool RangeCache::read(const CachedObject& object, std::uint64_t offset, MutableBytes out) {
  const ByteRange range{offset, out.size()};
  return !root_.empty() && is_inside(object, range) &&
         all_files(object, range, [&](const auto& name, ByteRange part, std::size_t done) {
           return read_range_file(root_, name, part.offset, out.subspan(done, part.size));
         });
}

bool RangeCache::write(const CachedObject& object, std::uint64_t offset, Bytes bytes) {
  return keep(object, offset, bytes, RangeUse::now);
}

bool RangeCache::keep(const CachedObject& object, std::uint64_t offset, Bytes bytes, RangeUse use) {
  if (!is_inside(object, {offset, bytes.size()})) return false;
  const std::uint64_t begin = whole_pages({0, offset}, object.size).size;
  std::uint64_t end = offset + bytes.size();
  if (end < object.size) end -= end % RangeFile::kPage;
  if (end <= begin) return true;

  const Bytes pages = bytes.subspan(begin - offset, end - begin);
  return all_files(object, {begin, pages.size()},
                   [&](const auto& name, ByteRange part, std::size_t done) {
                     if (keep_in(name, part.offset, pages.subspan(done, part.size), use)) {
                       return true;
                     }
                     count_traffic(&Traffic::cache_refused_bytes, pages.size() - done);
                     return false;
                   });
}

bool RangeCache::keep_in(const RangeFile::Name& name, std::uint64_t offset, Bytes bytes,
                         RangeUse use) {
  if (is_refusing()) return false;
  // One page more for the checksums. Counting too much only brings the next recount forward.
  const std::uint64_t room = bytes.size() + RangeFile::kPage;
  if (make_room_for_range(root_, limit_, name.folder(), room)) {
    if (RangeFile file = RangeFile::open_or_make(root_, name); file && file.write(offset, bytes)) {
      file.note_use(use);
      return true;
    }
  }
  refusing_until_ = nanoseconds_since_1970() + kRefusalNanoseconds;
  return false;
}

bool RangeCache::is_refusing() const {
  const std::int64_t left = refusing_until_ - nanoseconds_since_1970();
  return root_.empty() || (left > 0 && left <= kRefusalNanoseconds);
}

void RangeCache::read_through(const CachedObject& object, std::uint64_t offset, MutableBytes out,
                              const Fetch& fetch, const std::function<void()>& alive) {
  if (read(object, offset, out)) {
    count_traffic(&Traffic::cache_hit_bytes, out.size());
    return;
  }
  const ByteRange range{offset, out.size()};
  // The claim may also have been filled just after that miss, so look again in any case.
  if (wait_for_claims(object, range, alive) && read(object, offset, out)) return;
  if (is_refusing() || !is_inside(object, range)) {
    fetch(offset, out);
    count_traffic(&Traffic::cache_refused_bytes, out.size());
    return;
  }
  const ByteRange pages = whole_pages(range, object.size);
  const auto claimed = locks_.take(addresses_of(object, pages));
  thread_local Buffer buffer;
  const MutableBytes fetched = pages == range ? out : buffer.take(pages.size);
  fetch(pages.offset, fetched);
  keep(object, pages.offset, fetched, RangeUse::now);
  if (pages != range) copy_bytes(fetched.subspan(offset - pages.offset, out.size()), out.data());
}

// Returns false if it gave up.
bool RangeCache::wait_for_claims(const CachedObject& object, ByteRange range,
                                 const std::function<void()>& alive) {
  if (range.size == 0) return true;
  const Stopwatch waited;
  while (const auto claim = locks_.find(addresses_of(object, range))) {
    if (waited.seconds() > kClaimPatience) stalled_claim_ = claim->offset;
    if (claim->offset == stalled_claim_) return false;
    alive();
    const Stopwatch slept;
    std::this_thread::sleep_for(kClaimPoll);
    count_traffic(&Traffic::network_wait_nanoseconds,
                  static_cast<std::uint64_t>(slept.seconds() * 1e9));
  }
  return true;
}

std::vector<ByteRange> RangeCache::missing(const CachedObject& object, ByteRange range) {
  std::vector<ByteRange> runs;
  all_files(object, range, [&](const auto& name, ByteRange part, std::size_t done) {
    RangeFile file = RangeFile::open(root_, name);
    if (file) file.note_use(RangeUse::soon);
    for (std::uint64_t at = 0; at < part.size; at += RangeFile::kPage) {
      if (file.has_page((part.offset + at) / RangeFile::kPage)) continue;
      const std::uint64_t offset = range.offset + done + at;
      if (runs.empty() || runs.back().end() != offset) runs.push_back({offset, 0});
      runs.back().size += std::min(RangeFile::kPage, part.size - at);
    }
    return true;
  });
  return runs;
}

std::vector<RangeClaim> RangeCache::claim(const CachedObject& object, ByteRange range) {
  std::vector<RangeClaim> claims;
  if (root_.empty() || range.offset >= object.size || range.size == 0) return claims;
  range.size = std::min(range.size, object.size - range.offset);
  std::vector<ByteRange> wanted = missing(object, whole_pages(range, object.size));
  while (!wanted.empty()) {
    const ByteRange run = wanted.back();
    wanted.pop_back();
    const ByteRange addresses = addresses_of(object, run);
    if (auto lock = locks_.take(addresses)) {
      claims.push_back(RangeClaim(*this, object, run, std::move(*lock)));
    } else if (const auto other = locks_.find(addresses)) {
      // Try again for what lies on either side of the other claim.
      const std::uint64_t before = other->offset - std::min(other->offset, addresses.offset);
      const std::uint64_t after = addresses.end() - std::min(addresses.end(), other->end());
      if (before > 0) wanted.push_back({run.offset, before});
      if (after > 0 && other->size > 0) wanted.push_back({run.end() - after, after});
    }
  }
  std::ranges::sort(claims, {}, [](const RangeClaim& one) { return one.range().offset; });
  return claims;
}

std::uint64_t RangeCache::room_ahead() {
  if (is_refusing()) return 0;
  // This is asked for each sample, and changes slowly.
  const std::int64_t now = nanoseconds_since_1970();
  if (std::abs(now - room_measured_at_) > kRefusalNanoseconds) {
    room_ahead_ = room_for_ranges(root_, limit_) / 4;
    room_measured_at_ = now;
  }
  return room_ahead_;
}

RangeCache& machine_cache() {
  using Settings = std::pair<std::vector<std::string>, std::optional<std::uint64_t>>;
  static std::mutex mutex;
  // Never destroyed, since other threads may still be using a cache as the process exits.
  static auto& caches = *new std::map<Settings, RangeCache>;
  const Settings settings{cache_roots(), cache_size_setting()};
  const std::scoped_lock lock(mutex);
  if (const auto found = caches.find(settings); found != caches.end()) return found->second;
  const std::string root = settings.second == 0U ? "" : writable_cache_root();
  return caches.try_emplace(settings, root, settings.second).first->second;
}

}  // namespace stoker
