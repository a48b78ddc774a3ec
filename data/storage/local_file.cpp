// The store for the files of this machine.

#include "data/storage/local_file.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <filesystem>
#include <memory>
#include <string_view>

#include "base/math/random.hpp"
#include "base/system/faults.hpp"
#include "base/text/text.hpp"
#include "data/storage/checksum.hpp"
#include "data/storage/file_times.hpp"
#include "data/storage/storage_guard.hpp"
#include "data/storage/store.hpp"

namespace stoker {
namespace {

[[noreturn]] void fail(std::string_view action, int error = errno) {
  constexpr std::array kLasting = {ENOENT,       ENOTDIR, EISDIR, ELOOP,
                                   ENAMETOOLONG, EACCES,  EPERM,  ENXIO};
  const std::string message = fmt::format("cannot {}: {}", action, system_message(error));
  if (std::ranges::count(kLasting, error) > 0) throw LastingFault(message);
  throw IoFault(message);
}

/// O_NONBLOCK keeps a pipe from waiting for a writer. It also makes opening fail for a regular file
/// that a file server holds a lease on, so that is opened again, waiting.
Descriptor open_for_reading(const std::string& path) {
  Descriptor file = open_guarded(path, O_RDONLY | O_NOCTTY | O_NONBLOCK);
  return file || errno != EWOULDBLOCK ? std::move(file) : open_guarded(path, O_RDONLY | O_NOCTTY);
}

FileStamp stamp_of(const struct stat& status) {
  return {static_cast<std::uint64_t>(status.st_size), nanoseconds_in(status.st_mtim),
          nanoseconds_in(status.st_ctim)};
}

FolderEntry::Kind kind_in(const struct stat& status) {
  if (S_ISREG(status.st_mode)) return FolderEntry::Kind::file;
  return S_ISDIR(status.st_mode) ? FolderEntry::Kind::folder : FolderEntry::Kind::special;
}

/// Most file systems give the kind with the name, which saves a `stat` for each file.
FolderEntry::Kind kind_in(const dirent& entry, int folder, const std::string& path) {
  if (entry.d_type == DT_REG) return FolderEntry::Kind::file;
  if (entry.d_type == DT_DIR) return FolderEntry::Kind::folder;
  if (entry.d_type != DT_LNK && entry.d_type != DT_UNKNOWN) return FolderEntry::Kind::special;
  if (is_confined()) {
    try {
      return kind_of(path + "/" + entry.d_name).value_or(FolderEntry::Kind::broken_link);
    } catch (const OutsideRoots&) {
      return FolderEntry::Kind::broken_link;
    }
  }
  struct stat status{};
  if (::fstatat(folder, entry.d_name, &status, 0) != 0) {
    if (errno == ENOENT || errno == ENOTDIR || errno == ELOOP)
      return FolderEntry::Kind::broken_link;
    const int error = errno;
    fail(fmt::format("examine \"{}\" in the folder", std::string_view(entry.d_name)), error);
  }
  return kind_in(status);
}

/// A file whose reads fail if its data is no longer what was listed.
class ListedFile final : public LocalFile {
 public:
  ListedFile(std::string path, const FileVersion& listed)
      : LocalFile(std::move(path)), listed_(listed.stamp), excerpt_(listed.excerpt) {
    ListedFile::on_change(stamp());
  }

 private:
  // If only the change time moved, that may be a harmless chown or link, or a program that wrote
  // the file and reset its modification time. Compare excerpts to tell which.
  void on_change(const FileStamp& now) const override {
    if (now == listed_) return;
    if (!now.has_same_data(listed_) || excerpt() != excerpt_) refuse_changed();
    listed_ = now;
  }

  mutable FileStamp listed_;
  std::uint64_t excerpt_;
};

class LocalStore final : public Store {
 public:
  std::optional<FolderEntry::Kind> kind_of(const std::string& path) override;
  Folder list(const std::string& path, const std::function<void()>& alive) override;
  std::string real_path(const std::string& path) override;

  FileVersion version_of(const std::string& path) override {
    const LocalFile file(path);
    return {file.stamp(), file.excerpt(), file.identity()};
  }

  std::shared_ptr<const StoredFile> open(std::string path, const FileVersion* listed) override {
    if (listed != nullptr) return std::make_shared<const ListedFile>(std::move(path), *listed);
    return std::make_shared<const LocalFile>(std::move(path));
  }

  void prefetch(const std::string& path) override {
    const LocalFile file(path);
    file.prefetch(0, file.size());
  }
};

}  // namespace

Store& local_store() {
  static auto* const store = new LocalStore;
  return *store;
}

LocalFile::LocalFile(std::string file)
    : StoredFile(std::move(file)), descriptor_(open_for_reading(path())) {
  struct stat status{};
  if (!descriptor_ && errno == ENOENT) {
    const std::string folder = std::filesystem::path(path()).parent_path() / ".";
    throw MissingFile("cannot open the file: " + system_message(ENOENT),
                      ::access(folder.c_str(), F_OK) != 0);
  }
  if (!descriptor_ || ::fstat(descriptor_.get(), &status) != 0) fail("open the file");
  if (S_ISDIR(status.st_mode)) throw LastingFault("it is a folder, not a file");
  if (!S_ISREG(status.st_mode)) {
    throw LastingFault(
        "it is a pipe or a device, and sources must be regular files that can be read in any order "
        "(save the data to a file)");
  }
  FileStamp opened = stamp_of(status);
  if (opened.size == 0) {
    // While ext4 truncates a file, it is already empty but still has its old time. This seek waits
    // for the file's lock, and so for the new time.
    ::lseek(descriptor_.get(), 0, SEEK_DATA);
    opened = stamp_now();
  }
  set_stamp(opened, {status.st_dev, status.st_ino});
}

// Both mv and chown set the file's change time, but only mv also modifies the folder.
std::int64_t LocalFile::written(std::int64_t since) const {
  const std::int64_t dated = std::min(stamp().modified, stamp().changed);
  if (stamp().changed <= since) return dated;
  struct stat folder{};
  if (::stat((std::filesystem::path(path()).parent_path() / ".").c_str(), &folder) != 0)
    return dated;
  return std::max(dated, std::min(stamp().changed, stamp_of(folder).modified));
}

void LocalFile::prefetch(std::uint64_t offset, std::uint64_t size) const {
  if (size == 0) return;  // To fadvise, 0 means the rest of the file.
  ::posix_fadvise(descriptor_.get(), static_cast<off_t>(offset), static_cast<off_t>(size),
                  POSIX_FADV_WILLNEED);
}

// The kernel updates a file's times before it writes new bytes. So if the times are unchanged after
// a read, the read saw no new bytes.
void LocalFile::read(std::uint64_t offset, MutableBytes out) const {
  fetch(offset, out);
  if (const FileStamp now = stamp_now(); now != stamp()) on_change(now);
}

void LocalFile::fetch(std::uint64_t offset, MutableBytes out) const {
  while (!out.empty()) {
    const ssize_t count =
        ::pread(descriptor_.get(), out.data(), out.size(), static_cast<off_t>(offset));
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0) set_failed();
    if (count < 0) fail("read the file");
    if (count == 0) {
      on_change(stamp_now());
      throw IoFault(
          fmt::format("cannot read the file: it ends before byte {}", offset + out.size()));
    }
    offset += static_cast<std::uint64_t>(count);
    out = out.subspan(static_cast<std::size_t>(count));
  }
}

void LocalFile::on_change(const FileStamp& now) const {
  if (!now.has_same_data(stamp())) refuse_changed();
}

FileStamp LocalFile::stamp_now() const {
  struct stat status{};
  if (::fstat(descriptor_.get(), &status) == 0) return stamp_of(status);
  set_failed();
  fail("read the file");
}

std::uint64_t LocalFile::excerpt() const {
  constexpr std::uint64_t kParts = 4;
  std::array<std::uint8_t, 4096> part{};
  Hash digest;
  for (std::uint64_t i = 0; i < kParts; ++i) {
    const std::uint64_t begin = size() * i / kParts;
    const MutableBytes bytes = std::span(part).first(std::min(part.size(), size() - begin));
    LocalFile::fetch(begin, bytes);
    digest.add(checksum(bytes));
  }
  return digest.value();
}

Folder LocalStore::list(const std::string& path, const std::function<void()>& alive) {
  Descriptor opened = open_guarded(path, O_RDONLY | O_DIRECTORY | O_NONBLOCK);
  const std::unique_ptr<DIR, int (*)(DIR*)> stream(opened ? ::fdopendir(opened.get()) : nullptr,
                                                   ::closedir);
  if (!stream) fail("open the folder");
  const int descriptor = opened.release();
  struct stat status{};
  if (::fstat(descriptor, &status) != 0) fail("open the folder");

  Folder folder{{status.st_dev, status.st_ino}, {}};
  for (std::size_t count = 0;; ++count) {
    if (count % 256 == 0) alive();
    errno = 0;
    const dirent* const entry = ::readdir(stream.get());
    if (entry == nullptr) break;
    const std::string_view name = entry->d_name;
    if (name == "." || name == "..") continue;
    folder.entries.push_back({std::string(name), kind_in(*entry, descriptor, path)});
  }
  if (errno != 0) fail("list the folder");
  std::ranges::sort(folder.entries, {}, &FolderEntry::name);
  return folder;
}

std::optional<FolderEntry::Kind> LocalStore::kind_of(const std::string& path) {
  struct stat status{};
  if (stat_guarded(path, status)) return kind_in(status);
  if (errno != ENOENT && errno != ENOTDIR && errno != ELOOP && errno != ENAMETOOLONG) {
    fail("examine the file");
  }
  if (::lstat(path.c_str(), &status) == 0) return FolderEntry::Kind::broken_link;
  return std::nullopt;
}

std::string LocalStore::real_path(const std::string& path) {
  std::error_code error;
  const auto real = std::filesystem::canonical(path, error);
  if (error) fail("examine the file", error.value());
  return real;
}

}  // namespace stoker
