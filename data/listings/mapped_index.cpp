#include "data/listings/mapped_index.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <atomic>
#include <cerrno>
#include <ctime>
#include <mutex>

#include "base/system/faults.hpp"
#include "base/system/log.hpp"
#include "base/text/text.hpp"
#include "data/listings/stored_listing.hpp"
#include "data/storage/checksum.hpp"

namespace stoker {
namespace {

/// The most blocks that are fetched in one read, and the least for a listing in a bucket.
constexpr std::uint64_t kMostBlocksFetched = 256;
constexpr std::uint64_t kLeastBlocksDownloaded = 8;

/// Small reads bring the first batch soonest, and large ones the rest. So they grow, up to 1 MiB.
constexpr std::uint64_t kFetchesToDouble = 512;
constexpr std::uint64_t kMostDoublings = 5;

/// How often the file is examined, in nanoseconds. If it was written to, its blocks are checked
/// again.
constexpr std::int64_t kIndexWatchInterval = 100'000'000;

/// The arrays in memory, and which of their blocks are known to be right.
class MappedBlocks {
 public:
  /// Without a descriptor, the memory is this process's own, and starts empty.
  MappedBlocks(std::uint64_t size, int descriptor, std::uint64_t offset)
      : is_shared_(descriptor >= 0), checked_((size / kListingBlock / 64) + 1) {
    // The system's pages may be larger than a block, so the mapping starts with the file.
    void* const start = is_shared_
                            ? ::mmap(nullptr, offset + size, PROT_READ, MAP_SHARED, descriptor, 0)
                            : ::mmap(nullptr, offset + size, PROT_READ | PROT_WRITE,
                                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (start == MAP_FAILED) {
      throw LastingFault("cannot map the index of the data: " + system_message(errno));
    }
    mapping_ = {static_cast<std::uint8_t*>(start), offset + size};
    bytes_ = mapping_.subspan(offset);
    ::madvise(start, mapping_.size(), MADV_DONTDUMP);
  }
  MappedBlocks(const MappedBlocks&) = delete;
  MappedBlocks& operator=(const MappedBlocks&) = delete;
  ~MappedBlocks() { ::munmap(mapping_.data(), mapping_.size()); }

  [[nodiscard]] bool is_shared() const { return is_shared_; }
  [[nodiscard]] Bytes bytes() const { return bytes_; }

  [[nodiscard]] bool has(std::uint64_t block) const {
    return (checked_[block / 64].load(std::memory_order_acquire) >> (block % 64) & 1U) != 0;
  }

  /// `content` is the block's bytes, which a shared mapping has already.
  void add(std::uint64_t block, Bytes content) {
    if (has(block)) return;
    if (!is_shared_) copy_bytes(content, &bytes_[block * kListingBlock]);
    checked_[block / 64] |= std::uint64_t{1} << (block % 64);
  }

  void forget_all() {
    for (auto& word : checked_) word = 0;
  }

 private:
  bool is_shared_;
  MutableBytes mapping_;
  MutableBytes bytes_;
  std::vector<std::atomic<std::uint64_t>> checked_;
};

class MappedIndex final : public IndexFile {
 public:
  MappedIndex(IndexLocation location, ListIndexAgain list_again, std::function<void()> alive)
      : location_(std::move(location)),
        list_again_(std::move(list_again)),
        alive_(std::move(alive)) {
    std::optional<CachedIndex> entry = open_entry(location_);
    if (!entry) {
      const std::optional<IndexLocation> renewed = list_again_(std::nullopt);
      entry = require_entry(renewed);
      location_.stored = renewed->stored;
    }
    file_ = entry->descriptor;
    // Reading ahead would fill the page cache with the zeros of blocks that are not there yet.
    if (!location_.stored.empty()) ::posix_fadvise(file_->get(), 0, 0, POSIX_FADV_RANDOM);
    identity_ = entry->identity;
    arrays_offset_ = entry->file.arrays_offset();
    blocks_ = &shared_.emplace(location_.size, file_->get(), arrays_offset_);
  }

  [[nodiscard]] std::uint64_t size() const override { return location_.size; }

  [[nodiscard]] Bytes read(std::uint64_t offset, std::uint64_t size) const override {
    watch();
    const std::uint64_t end = (offset + size + kListingBlock - 1) / kListingBlock;
    for (;;) {
      const MappedBlocks* const blocks = blocks_;
      for (std::uint64_t block = offset / kListingBlock; block < end; ++block) {
        if (!blocks->has(block)) load(block, end);
      }
      if (blocks == blocks_) return blocks->bytes().subspan(offset, size);
    }
  }

 private:
  [[nodiscard]] std::optional<CachedIndex> open_entry(const IndexLocation& at) const {
    std::optional<CachedIndex> entry = CachedIndex::open(at.path);
    if (entry && entry->file.id() != location_.id) entry.reset();
    return entry;
  }

  [[nodiscard]] CachedIndex require_entry(const std::optional<IndexLocation>& renewed) const {
    constexpr std::string_view kLost = "its index in the cache is gone or damaged";
    if (!renewed) throw IoFault(fmt::format("{}, and the cache has no room for another", kLost));
    if (renewed->id != location_.id) {
      throw LastingFault(
          fmt::format("{}, and the data has changed since the loader was made", kLost));
    }
    std::optional<CachedIndex> entry = open_entry(*renewed);
    if (!entry) throw IoFault(std::string(kLost));
    return std::move(*entry);
  }

  void watch() const {
    timespec clock{};
    ::clock_gettime(CLOCK_MONOTONIC_COARSE, &clock);
    const std::int64_t now = (clock.tv_sec * 1'000'000'000) + clock.tv_nsec;
    if (now < next_watch_.load(std::memory_order_relaxed)) return;
    next_watch_ = now + kIndexWatchInterval;
    struct stat status{};
    ::fstat(file_->get(), &status);
    const std::int64_t written = status.st_mtim.tv_sec ^ status.st_mtim.tv_nsec ^ status.st_size;
    if (written_.exchange(written) != written) shared_->forget_all();
  }

  [[nodiscard]] MutableBytes room_for(std::uint64_t first, std::uint64_t end) const {
    return buffer_.take(std::min(end * kListingBlock, location_.size) - (first * kListingBlock));
  }

  /// Makes one block usable. If it must be fetched, so are others up to `end`.
  void load(std::uint64_t block, std::uint64_t end) const {
    const std::scoped_lock lock(mutex_);
    alive_();
    // Reading, unlike the mapping, raises no SIGBUS where the file is short or the disk is bad.
    const MutableBytes content = room_for(block, block + 1);
    std::uint32_t expected = 0;
    if (read_fully(file_->get(), arrays_offset_ + (block * kListingBlock), content) &&
        read_fully(file_->get(), ListingFile::checksum_offset(block),
                   {reinterpret_cast<std::uint8_t*>(&expected), sizeof expected}) &&
        checksum(content) == expected) {
      blocks_.load()->add(block, content);
      return;
    }
    const std::uint64_t unit = std::max<std::uint64_t>(
        is_url(location_.stored) ? kLeastBlocksDownloaded : 1,
        std::uint64_t{1} << std::min(fetches_++ / kFetchesToDouble, kMostDoublings));
    const std::uint64_t first = block - (block % unit);
    const MutableBytes fetched =
        room_for(first, round_up(std::min(end, block + kMostBlocksFetched), unit));
    if (!fetch_stored(first * kListingBlock, fetched))
      fetch_rebuilt(first * kListingBlock, fetched);
    for (std::size_t at = 0; at < fetched.size(); at += kListingBlock) {
      keep(first + (at / kListingBlock),
           fetched.subspan(at, std::min(kListingBlock, fetched.size() - at)));
    }
  }

  bool fetch_stored(std::uint64_t offset, MutableBytes out) const {
    if (location_.stored.empty()) return false;
    std::string problem = "it has been replaced";
    try {
      if (!stored_ || stored_->stored->failed()) stored_ = StoredListing::open(location_.stored);
      if (stored_->file.id() == location_.id) {
        stored_->file.read_arrays(offset, out);
        return true;
      }
    } catch (const BadData& fault) {
      problem = fault.what();
    } catch (const LastingFault& fault) {
      problem = fault.what();
    }
    log::warn(fmt::format("the listing {} is no longer used: {}", location_.stored, problem));
    location_.stored.clear();
    return false;
  }

  void fetch_rebuilt(std::uint64_t offset, MutableBytes out) const {
    if (!rebuilt_) {
      log::info(fmt::format("{} lacks a part or is damaged, and is made again", location_.path));
      rebuilt_ = require_entry(list_again_(damaged_.value_or(identity_)));
    }
    try {
      rebuilt_->file.read_arrays(offset, out);
    } catch (const BadData&) {
      damaged_ = rebuilt_->identity;
      rebuilt_.reset();
      throw IoFault("its index in the cache is damaged");
    }
  }

  /// Processes may do this at the same time, since they all write the same bytes.
  void keep(std::uint64_t block, Bytes content) const {
    const auto write = [&](std::uint64_t offset, Bytes bytes) {
      return ::pwrite(file_->get(), bytes.data(), bytes.size(), static_cast<off_t>(offset)) ==
             std::ssize(bytes);
    };
    const std::uint32_t sum = checksum(content);
    if (!own_ && !(write(arrays_offset_ + (block * kListingBlock), content) &&
                   write(ListingFile::checksum_offset(block), bytes_of(std::span(&sum, 1))))) {
      log::warn(fmt::format("{} cannot be written, so this process keeps what it reads of it",
                            location_.path));
      blocks_ = &own_.emplace(location_.size, -1, 0);
    }
    blocks_.load()->add(block, content);
  }

  mutable IndexLocation location_;
  ListIndexAgain list_again_;
  std::function<void()> alive_;
  std::shared_ptr<const Descriptor> file_;
  FileIdentity identity_;
  std::uint64_t arrays_offset_ = 0;

  mutable std::optional<MappedBlocks> shared_;
  mutable std::atomic<MappedBlocks*> blocks_ = nullptr;  ///< `own_` if it is set, else `shared_`.
  mutable std::atomic<std::int64_t> next_watch_ = 0;
  mutable std::atomic<std::int64_t> written_ = 0;

  mutable std::mutex mutex_;  ///< Guards what follows, and `location_.stored`.
  mutable std::optional<MappedBlocks> own_;
  mutable Buffer buffer_;
  mutable std::uint64_t fetches_ = 0;
  mutable std::optional<StoredListing> stored_;
  mutable std::optional<CachedIndex> rebuilt_;
  mutable std::optional<FileIdentity> damaged_;
};

}  // namespace

IndexLocation IndexLocation::unpack(Bytes bytes) {
  Unpacker in(bytes);
  IndexLocation location{std::string(in.text()), std::string(in.text()), in.number(), in.number()};
  const Bytes recipe = in.array<std::uint8_t>();
  location.recipe.assign(recipe.begin(), recipe.end());
  return location;
}

std::vector<std::uint8_t> IndexLocation::pack() const {
  Packer out;
  out.array(path);
  out.array(stored);
  out.number(id);
  out.number(size);
  out.array(recipe);
  return out.finish();
}

std::shared_ptr<const IndexFile> map_index(IndexLocation location, ListIndexAgain list_again,
                                           std::function<void()> alive) {
  return std::make_shared<const MappedIndex>(std::move(location), std::move(list_again),
                                             std::move(alive));
}

}  // namespace stoker
