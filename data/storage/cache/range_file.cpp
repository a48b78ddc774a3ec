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
#include "data/storage/checksum.hpp"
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

}  // namespace

CachedObject::CachedObject(std::string_view name, std::uint64_t version, std::uint64_t bytes)
    : key{Hash().add("ranges 1").add(name).add(version).add(bytes).value(),
          Hash().add(bytes).add(version).add(name).value()},
      size(bytes) {}

CachedObject::CachedObject(std::string_view name, std::string_view version, std::uint64_t bytes)
    : CachedObject(name, Hash().add(version).value(), bytes) {}

ByteRange whole_pages(ByteRange range, std::uint64_t size) {
  const std::uint64_t begin = range.offset - (range.offset % RangeFile::kPage);
  return {begin, std::min(size, pages_in(range.end()) * RangeFile::kPage) - begin};
}

std::string range_folder(const std::string& root, std::size_t folder) {
  return fmt::format("{}/ranges/{:02x}", root, folder);
}

RangeFile::Name RangeFile::Name::of(const CachedObject& object, std::uint64_t offset) {
  const std::uint64_t number = offset / kSpan;
  return {{Hash().add(object.key[0]).add(number).value(), object.key[1] + number},
          std::min(kSpan, object.size - (number * kSpan))};
}

std::string RangeFile::Name::path_in(const std::string& root) const {
  return fmt::format("{}/{:016x}{:016x}", range_folder(root, folder()), key[0], key[1]);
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
  const std::string path = name.path_in(root);
  Descriptor file(::open(path.c_str(), O_RDWR | O_NOATIME | O_CLOEXEC));
  if (!file && errno != ENOENT) file = Descriptor(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  return {std::move(file), name};
}

RangeFile RangeFile::open_or_make(const std::string& root, const Name& name) {
  const std::string path = name.path_in(root);
  const auto make = [&] { return ::open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600); };
  Descriptor file(make());
  if (!file && errno == ENOENT && make_cache_folder(range_folder(root, name.folder()))) {
    file = Descriptor(make());
  }
  return {std::move(file), name};
}

std::uint32_t RangeFile::sealed(std::uint32_t crc, std::uint64_t page) const {
  return std::max(1U, crc ^ static_cast<std::uint32_t>(mix(name_.key[0] + page)));
}

// The parts of the first and last pages that were not asked for are read too, for the checksums.
RangeFile::Found RangeFile::read(std::uint64_t offset, MutableBytes out) const {
  const ByteRange pages = whole_pages({offset, out.size()}, name_.size);
  const std::uint64_t first = pages.offset / kPage;
  const auto expected = std::span(checksums_).subspan(first, pages_in(pages.size));
  if (std::ranges::count(expected, 0U) > 0) return Found::absent;

  std::array<std::uint8_t, 2 * kPage> edges;  // NOLINT(*-member-init): the read fills what is used
  std::array<MutableBytes, 3> parts = {std::span(edges).first(offset - pages.offset), out,
                                       std::span(edges).last(pages.end() - offset - out.size())};
  std::array<iovec, 3> vectors{};
  std::ranges::transform(parts, vectors.begin(),
                         [](MutableBytes part) { return iovec{part.data(), part.size()}; });
  if (::preadv(file_.get(), vectors.data(), 3, static_cast<off_t>(pages.offset)) !=
      static_cast<ssize_t>(pages.size)) {
    return Found::damaged;
  }

  for (std::size_t page = 0; page < expected.size(); ++page) {
    std::uint32_t crc = 0;
    std::size_t left = kPage;
    for (MutableBytes& part : parts) {
      const std::size_t taken = std::min(left, part.size());
      if (taken > 0) crc = checksum(part.first(taken), crc);
      part = part.subspan(taken);
      left -= taken;
    }
    if (sealed(crc, first + page) != expected[page]) return Found::damaged;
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
    checksums_.at(page) =
        sealed(checksum(pages.subspan(at, std::min(kPage, pages.size() - at))), page);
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
