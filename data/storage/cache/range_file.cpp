#include "data/storage/cache/range_file.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <sys/uio.h>

#include <algorithm>
#include <cerrno>

#include "base/math/random.hpp"
#include "base/system/clock.hpp"
#include "data/storage/cache/cache_folder.hpp"
#include "data/storage/cache/page_hash.hpp"
#include "data/storage/file_times.hpp"

namespace stoker {
namespace {

/// Uses that are closer together than this are recorded as one, since recording is a write.
constexpr std::int64_t kUseResolution = 100'000'000;

std::uint64_t pages_in(std::uint64_t bytes) {
  return (bytes + RangeFile::kPage - 1) / RangeFile::kPage;
}

bool write_all(const Descriptor& file, std::uint64_t offset, const void* bytes, std::size_t size) {
  return ::pwrite(file.get(), bytes, size, static_cast<off_t>(offset)) ==
         static_cast<ssize_t>(size);
}

std::string ranges_in(const std::string& root) { return root + "/ranges/"; }

/// Opens a path in the cache's ranges. Their folder stays open, since a sample's read often has to
/// open a file, and a shorter path is quicker to look up.
Descriptor open_below(const std::string& root, const std::string& path, int flags) {
  thread_local std::string kept_root;
  thread_local Descriptor kept;
  const auto open = [&] {
    return Descriptor(::openat(kept.get(), path.c_str(), flags | O_CLOEXEC));
  };
  if (Descriptor file = kept_root == root ? open() : Descriptor()) return file;
  // The folder may have been deleted and made again.
  kept_root = root;
  kept = Descriptor(::open(ranges_in(root).c_str(), O_PATH | O_CLOEXEC));
  return kept ? open() : Descriptor();
}

/// Takes as many bytes off the front of `parts` as `room` has. Those that span parts are joined
/// there.
Bytes take_front(std::span<Bytes> parts, MutableBytes room) {
  std::size_t joined = 0;
  for (Bytes& part : parts) {
    const Bytes taken = part.first(std::min(room.size() - joined, part.size()));
    part = part.subspan(taken.size());
    if (taken.size() == room.size()) return taken;
    copy_bytes(taken, room.data() + joined);
    joined += taken.size();
  }
  return room.first(joined);
}

}  // namespace

CachedObject::CachedObject(std::string_view name, std::uint64_t version, std::uint64_t bytes)
    : key{Hash().add("ranges 2").add(name).add(version).add(bytes).value(),
          Hash().add(bytes).add(version).add(name).value()},
      size(bytes) {}

CachedObject::CachedObject(std::string_view name, std::string_view version, std::uint64_t bytes)
    : CachedObject(name, Hash().add(version).value(), bytes) {}

ByteRange whole_pages(ByteRange range, std::uint64_t size) {
  const std::uint64_t begin = range.offset - (range.offset % RangeFile::kPage);
  return {begin, std::min(size, pages_in(range.end()) * RangeFile::kPage) - begin};
}

std::string range_folder(const std::string& root, std::size_t folder) {
  return fmt::format("{}{:02x}", ranges_in(root), folder);
}

RangeFile::Name RangeFile::Name::of(const CachedObject& object, std::uint64_t offset) {
  const std::uint64_t number = offset / kSpan;
  return {{Hash().add(object.key[0]).add(number).value(), object.key[1] + number},
          std::min(kSpan, object.size - (number * kSpan))};
}

std::string RangeFile::Name::path() const {
  return fmt::format("{:02x}/{:016x}{:016x}", folder(), key[0], key[1]);
}

RangeFile::RangeFile(Descriptor file, const Name& name) : file_(std::move(file)), name_(name) {
  struct stat status{};
  if (!file_ || ::fstat(file_.get(), &status) != 0) return;
  used_ = nanoseconds_in(status.st_mtim);
  // The file ends after the last checksum that was written, so this may read fewer.
  const std::size_t bytes = pages_in(name.size) * sizeof(std::uint32_t);
  if (::pread(file_.get(), checksums_.data(), bytes, static_cast<off_t>(name.size)) < 0) {
    checksums_ = {};
  }
}

RangeFile RangeFile::open(const std::string& root, const Name& name) {
  const std::string path = name.path();
  Descriptor file = open_below(root, path, O_RDWR | O_NOATIME);
  if (!file && errno != ENOENT) file = open_below(root, path, O_RDONLY);
  return {std::move(file), name};
}

RangeFile RangeFile::open_or_make(const std::string& root, const Name& name) {
  // By its whole path, or a thread that only writes would go on filling a cache that was moved.
  const std::string path = ranges_in(root) + name.path();
  const auto make = [&] { return ::open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600); };
  Descriptor file(make());
  if (!file && errno == ENOENT && make_cache_folder(range_folder(root, name.folder()))) {
    file = Descriptor(make());
  }
  return {std::move(file), name};
}

std::uint32_t RangeFile::checksum_of(Bytes bytes, std::uint64_t page) const {
  const std::uint64_t hash = page_hash(bytes.data(), bytes.size());
  return std::max(1U, static_cast<std::uint32_t>(hash ^ mix(name_.key[0] + page)));
}

// The parts of the first and last pages that were not asked for are read too, for the checksums.
RangeFile::Found RangeFile::read(std::uint64_t offset, MutableBytes out) const {
  const ByteRange pages = whole_pages({offset, out.size()}, name_.size);
  const std::uint64_t first = pages.offset / kPage;
  const auto expected = std::span(checksums_).subspan(first, pages_in(pages.size));
  if (std::ranges::count(expected, 0U) > 0) return Found::absent;

  std::array<std::uint8_t, 2 * kPage> edges;  // NOLINT(*-member-init): the read fills what is used
  const MutableBytes before = std::span(edges).first(offset - pages.offset);
  const MutableBytes after = std::span(edges).last(pages.end() - offset - out.size());
  const std::array vectors = {iovec{before.data(), before.size()}, iovec{out.data(), out.size()},
                              iovec{after.data(), after.size()}};
  if (::preadv(file_.get(), vectors.data(), 3, static_cast<off_t>(pages.offset)) !=
      static_cast<ssize_t>(pages.size)) {
    return Found::damaged;
  }

  std::array<Bytes, 3> parts = {before, out, after};
  std::array<std::uint8_t, kPage> joined;  // NOLINT(*-member-init): likewise
  for (std::size_t page = 0; page < expected.size(); ++page) {
    const Bytes bytes = take_front(parts, joined);
    if (checksum_of(bytes, first + page) != expected[page]) return Found::damaged;
  }
  return Found::whole;
}

bool RangeFile::drop(ByteRange range) {
  struct stat status{};
  if (::fstat(file_.get(), &status) != 0 || status.st_nlink == 0) return false;
  const ByteRange pages = whole_pages(range, name_.size);
  std::ranges::fill(std::span(checksums_).subspan(pages.offset / kPage, pages_in(pages.size)), 0U);
  store_checksums(pages);
  return true;
}

bool RangeFile::write(std::uint64_t offset, Bytes pages) {
  for (std::size_t at = 0; at < pages.size(); at += kPage) {
    const std::uint64_t page = (offset + at) / kPage;
    checksums_.at(page) = checksum_of(pages.subspan(at, std::min(kPage, pages.size() - at)), page);
  }
  used_ = nanoseconds_since_1970();
  return write_all(file_, offset, pages.data(), pages.size()) &&
         store_checksums({offset, pages.size()});
}

bool RangeFile::store_checksums(ByteRange range) {
  const std::uint64_t first = range.offset / kPage;
  return write_all(file_, name_.size + (first * sizeof(std::uint32_t)), &checksums_.at(first),
                   pages_in(range.size) * sizeof(std::uint32_t));
}

void RangeFile::note_use(RangeUse use) {
  const std::int64_t time =
      nanoseconds_since_1970() + (use == RangeUse::soon ? kSparedNanoseconds : 0);
  if (time >= used_ && time - used_ < kUseResolution) return;
  used_ = time;
  const std::array times = {timespec{0, UTIME_OMIT}, timespec_at(time)};
  ::futimens(file_.get(), times.data());
}

}  // namespace stoker
