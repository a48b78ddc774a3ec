#include "data/storage/cache/cache_room.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/statvfs.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <numeric>
#include <thread>

#include "base/system/clock.hpp"
#include "base/system/traffic.hpp"
#include "data/storage/cache/cache_files.hpp"
#include "data/storage/cache/cache_folder.hpp"
#include "data/storage/checksum.hpp"

namespace stoker {
namespace {

/// The holder of the lock may be stopped, so others wait only this many seconds for it.
constexpr double kUsagePatience = 2;

/// Hashing spreads ranges evenly over the folders, so the oldest of this many files, from a few of
/// them, are about as old as the oldest of all.
constexpr std::size_t kEvictionSample = 2048;

/// Eviction frees this much of the limit beyond what is needed, so that it is rare.
constexpr std::uint64_t kEvictedShare = 16;

/// The content of the file `usage`.
struct Usage {
  std::array<std::uint64_t, kRangeFolders> ranges{};
  std::uint64_t entries = 0;
  std::uint64_t next_folder = 0;  ///< Where eviction looks next.
  std::uint64_t check = 0;

  [[nodiscard]] std::uint64_t total() const {
    return std::accumulate(ranges.begin(), ranges.end(), entries);
  }

  [[nodiscard]] std::uint64_t expected_check() const {
    return 1 + std::uint64_t{
                   checksum({reinterpret_cast<const std::uint8_t*>(this), offsetof(Usage, check)})};
  }

  bool read(const Descriptor& file) {
    if (::pread(file.get(), this, sizeof *this, 0) == sizeof *this && check == expected_check()) {
      return true;
    }
    *this = {};
    return false;
  }
};

std::string usage_path(const std::string& root) { return root + "/usage"; }

/// Holds the lock on a cache's counts, and writes them back at the end.
class LockedUsage {
 public:
  LockedUsage(const std::string& root, std::optional<std::uint64_t> setting) : root_(root) {
    if (!lock()) {
      file_ = {};
      return;
    }
    if (!usage_.read(file_)) count_all();
    limit_ = cache_limit(root, setting, usage_.total());
  }
  LockedUsage(const LockedUsage&) = delete;
  LockedUsage& operator=(const LockedUsage&) = delete;

  ~LockedUsage() {
    if (!file_) return;
    usage_.check = usage_.expected_check();
    [[maybe_unused]] const ssize_t ignored = ::pwrite(file_.get(), &usage_, sizeof usage_, 0);
    ::flock(file_.get(), LOCK_UN);
  }

  explicit operator bool() const { return static_cast<bool>(file_); }
  Usage* operator->() { return &usage_; }

  [[nodiscard]] bool has_room(std::uint64_t bytes) const {
    return usage_.total() + bytes <= limit_;
  }

  /// Entries cost more to make again than ranges, so they stay while they take half or less.
  bool make_room(std::uint64_t bytes) {
    if (!has_room(bytes) && usage_.entries > limit_ / 2) evict_entries(bytes, limit_ / 2);
    for (std::size_t seen = 0; !has_room(bytes) && seen < kRangeFolders;) {
      seen += evict_ranges(bytes);
    }
    return has_room(bytes);
  }

  /// Evicts the oldest entries, but stops once they take no more than `floor`.
  void evict_entries(std::uint64_t bytes, std::uint64_t floor) {
    std::vector<FileInCache> files;
    usage_.entries = find_entries(root_, files);
    std::ranges::sort(files, {}, &FileInCache::used);
    const EntryRemover remove(root_);
    for (const FileInCache& file : files) {
      if (excess(bytes) == 0 || usage_.entries <= floor) break;
      if (!remove(file.path)) continue;
      usage_.entries -= file.bytes;
      count_traffic(&Traffic::cache_evicted_bytes, file.bytes);
    }
  }

 private:
  bool lock() {
    const auto open = [&] {
      return Descriptor(::open(usage_path(root_).c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600));
    };
    file_ = open();
    if (!file_ && make_cache_folder(root_) && is_trusted(root_)) file_ = open();
    const Stopwatch waited;
    while (file_ && ::flock(file_.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
      if (waited.seconds() > kUsagePatience) return false;
      std::this_thread::sleep_for(std::chrono::microseconds(100));
    }
    return static_cast<bool>(file_);
  }

  void count_all() {
    std::vector<FileInCache> files;
    usage_.entries = find_entries(root_, files);
    for (std::size_t folder = 0; folder < kRangeFolders; ++folder) {
      files.clear();
      usage_.ranges.at(folder) = find_ranges(root_, folder, files);
    }
  }

  /// How much to evict before writing `bytes`.
  [[nodiscard]] std::uint64_t excess(std::uint64_t bytes) const {
    const std::uint64_t wanted = usage_.total() + bytes + (limit_ / kEvictedShare);
    return wanted - std::min(wanted, limit_);
  }

  /// Evicts the oldest files of the next few folders, and returns how many folders that was.
  std::size_t evict_ranges(std::uint64_t bytes) {
    std::vector<FileInCache> files;
    std::vector<std::size_t> folders;
    std::vector<std::pair<std::int64_t, std::size_t>> by_age;
    std::size_t seen = 0;
    for (; seen < kRangeFolders && files.size() < kEvictionSample; ++seen) {
      const std::size_t folder = usage_.next_folder++ % kRangeFolders;
      usage_.ranges.at(folder) = find_ranges(root_, folder, files);
      if (folders.size() == files.size() && ::rmdir(range_folder(root_, folder).c_str()) == 0) {
        usage_.ranges.at(folder) = 0;
      }
      folders.resize(files.size(), folder);
    }
    const std::int64_t now = nanoseconds_since_1970();
    for (std::size_t i = 0; i < files.size(); ++i) {
      const bool clock_went_back = files[i].used > now + (2 * RangeFile::kSparedNanoseconds);
      by_age.emplace_back(clock_went_back ? 0 : files[i].used, i);
    }
    std::ranges::sort(by_age);

    // These folders' share of the excess, and at least what is to be written.
    const std::uint64_t all = excess(bytes);
    const std::uint64_t wanted = std::min(all, bytes + (all / kRangeFolders * seen));
    std::uint64_t freed = 0;
    for (const auto& [used, i] : by_age) {
      if (freed >= wanted || used > now) break;
      if (!remove_range(files[i].path)) continue;
      usage_.ranges.at(folders[i]) -= files[i].bytes;
      freed += files[i].bytes;
    }
    count_traffic(&Traffic::cache_evicted_bytes, freed);
    return seen;
  }

  const std::string& root_;
  Descriptor file_;
  Usage usage_;
  std::uint64_t limit_ = 0;
};

}  // namespace

std::uint64_t cache_limit(const std::string& root, std::optional<std::uint64_t> setting,
                          std::uint64_t used) {
  struct statvfs disk{};
  if (::statvfs(root.c_str(), &disk) != 0 || disk.f_blocks == 0) {
    return setting.value_or(std::uint64_t{16} << 30);
  }
  const std::uint64_t room = used + (disk.f_bavail * disk.f_frsize);
  const std::uint64_t spare = std::min(std::uint64_t{1} << 30, disk.f_blocks * disk.f_frsize / 20);
  const std::uint64_t limit = std::min(setting.value_or(room / 2), room - std::min(room, spare));
  // Each small object is a file, so the disk may run out of inodes long before it does of bytes.
  const bool lacks_inodes = disk.f_favail < std::min<std::uint64_t>(disk.f_files / 20, 1 << 17);
  return lacks_inodes ? std::min(limit, used) : limit;
}

bool make_room_for_range(const std::string& root, std::optional<std::uint64_t> setting,
                         std::size_t folder, std::uint64_t bytes) {
  LockedUsage usage(root, setting);
  if (!usage) return false;
  std::uint64_t& count = usage->ranges.at(folder);
  if (count == 0) bytes += RangeFile::kPage;  // For the folder itself.
  if (!usage.make_room(bytes)) return false;
  count += bytes;
  return true;
}

void make_room_for_entry(const std::string& root, std::uint64_t bytes) {
  // While all is in use, looking for something to evict must not take most of the time.
  static std::atomic<std::int64_t> next_try = 0;
  LockedUsage usage(root, cache_size_setting());
  if (!usage) return;
  const std::int64_t start = nanoseconds_since_1970();
  if (start >= next_try && !usage.make_room(bytes)) {
    usage.evict_entries(bytes, 0);
    if (!usage.has_room(bytes)) next_try = start + (20 * (nanoseconds_since_1970() - start));
  }
  usage->entries += bytes;
}

std::uint64_t room_for_ranges(const std::string& root, std::optional<std::uint64_t> setting) {
  Usage usage;
  usage.read(Descriptor(::open(usage_path(root).c_str(), O_RDONLY | O_CLOEXEC)));
  const std::uint64_t limit = cache_limit(root, setting, usage.total());
  return limit - std::min(usage.entries, limit / 2);
}

void forget_usage(const std::string& root) { ::unlink(usage_path(root).c_str()); }

}  // namespace stoker
