#include "datasets/storage.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <memory>
#include <string_view>

#include "core/faults.hpp"
#include "core/text.hpp"

namespace stoker {
namespace {

using Kind = FolderEntry::Kind;

[[noreturn]] void fail(std::string_view action) {
  const int error = errno;
  throw IoFault(fmt::format("cannot {}: {}", action, system_message(error)));
}

struct CloseFolder {
  void operator()(DIR* folder) const { ::closedir(folder); }
};

/// Most file systems give the kind with the name, which saves a `stat` for each file.
Kind kind_of(const dirent& entry, int folder) {
  if (entry.d_type == DT_REG) return Kind::file;
  if (entry.d_type == DT_DIR) return Kind::folder;
  if (entry.d_type != DT_LNK && entry.d_type != DT_UNKNOWN) return Kind::special;
  struct stat status{};
  if (::fstatat(folder, entry.d_name, &status, 0) != 0) {
    if (errno == ENOENT || errno == ENOTDIR || errno == ELOOP) return Kind::broken_link;
    const int error = errno;
    throw IoFault(fmt::format("cannot examine \"{}\" in the folder: {}",
                              std::string_view(entry.d_name), system_message(error)));
  }
  if (S_ISREG(status.st_mode)) return Kind::file;
  return S_ISDIR(status.st_mode) ? Kind::folder : Kind::special;
}

}  // namespace

StoredFile::StoredFile(const std::string& path)
    : descriptor_(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK)) {
  struct stat status{};
  if (!descriptor_ || ::fstat(descriptor_.get(), &status) != 0) fail("open the file");
  if (!S_ISREG(status.st_mode)) throw IoFault("it is not a regular file");
  size_ = static_cast<std::uint64_t>(status.st_size);
}

void StoredFile::read(std::uint64_t offset, MutableBytes out) const {
  while (!out.empty()) {
    const ssize_t count =
        ::pread(descriptor_.get(), out.data(), out.size(), static_cast<off_t>(offset));
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) fail("read the file");
    if (count == 0) {
      throw IoFault(
          fmt::format("cannot read the file: it ends before byte {}", offset + out.size()));
    }
    offset += static_cast<std::uint64_t>(count);
    out = out.subspan(static_cast<std::size_t>(count));
  }
}

Folder list_folder(const std::string& path, const std::function<void()>& alive) {
  const std::unique_ptr<DIR, CloseFolder> stream(::opendir(path.c_str()));
  if (!stream) fail("open the folder");
  const int descriptor = ::dirfd(stream.get());
  struct stat status{};
  if (descriptor < 0 || ::fstat(descriptor, &status) != 0) fail("open the folder");

  Folder folder{{status.st_dev, status.st_ino}, {}};
  for (std::size_t count = 0;; ++count) {
    if (count % 256 == 0) alive();
    errno = 0;
    const dirent* const entry = ::readdir(stream.get());
    if (entry == nullptr) break;
    const std::string_view name = entry->d_name;
    if (name == "." || name == "..") continue;
    folder.entries.push_back({std::string(name), kind_of(*entry, descriptor)});
  }
  if (errno != 0) fail("list the folder");
  std::ranges::sort(folder.entries, {}, &FolderEntry::name);
  return folder;
}

}  // namespace stoker
