#include "data/storage/storage_guard.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <gnu/libc-version.h>
#include <linux/landlock.h>
#include <linux/openat2.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>

#include "base/system/listing_stamps.hpp"
#include "base/text/text.hpp"
#include "data/storage/remote/network.hpp"
#include "data/storage/remote/url_service.hpp"
#include "data/storage/remote/wire_text.hpp"
#include "stoker/errors.hpp"

namespace stoker {
namespace {

std::vector<std::string> allowed_roots;
StampRecorder* active_recorder = nullptr;

bool is_in_any(std::string_view path, const std::vector<std::string>& folders) {
  return std::ranges::any_of(folders, [&](const std::string& folder) {
    return path.starts_with(folder) &&
           (folder == "/" || path.size() == folder.size() || path[folder.size()] == '/');
  });
}

Descriptor open_resolving(const std::string& path, int flags, std::uint64_t resolve) {
  const open_how how{static_cast<unsigned>(flags | O_CLOEXEC), 0, resolve};
  return Descriptor(
      static_cast<int>(::syscall(SYS_openat2, AT_FDCWD, path.c_str(), &how, sizeof how)));
}

/// Kernels before 5.6 lack the call, and some containers refuse it.
bool lacks_openat2() { return errno == ENOSYS || errno == EPERM; }

std::string link_to(const Descriptor& file) { return fmt::format("/proc/self/fd/{}", file.get()); }

/// The real path of an open file, or an empty one. Asking about the descriptor leaves no time for a
/// link to be swapped between the check and the use.
std::filesystem::path path_of(const Descriptor& file) {
  std::error_code ignored;
  return std::filesystem::read_symlink(link_to(file), ignored);
}

bool is_in_roots(const Descriptor& file) {
  return is_in_any(path_of(file).native(), allowed_roots);
}

/// Whether `path_of(file)` really leads to the file. It may not, if the file was reached through a
/// link in /proc into another process's mounts, where any file can have any path.
bool is_at_its_path(const Descriptor& file) {
  Descriptor reached;
  for (const std::filesystem::path& part : path_of(file)) {
    reached = Descriptor(::openat(reached.get(), part.c_str(), O_PATH | O_NOFOLLOW | O_CLOEXEC));
  }
  struct stat here{};
  struct stat status{};
  return ::fstat(reached.get(), &here) == 0 && ::fstat(file.get(), &status) == 0 &&
         here.st_dev == status.st_dev && here.st_ino == status.st_ino;
}

/// Gets an O_PATH descriptor, which has none of the side effects of opening a device.
Descriptor locate_file(const std::string& path, int flags = 0) {
  Descriptor found = open_resolving(path, flags | O_PATH, RESOLVE_NO_MAGICLINKS);
  if (found || !lacks_openat2()) return found;
  found = Descriptor(::open(path.c_str(), flags | O_PATH | O_CLOEXEC));
  if (found && !is_at_its_path(found)) throw OutsideRoots();
  return found;
}

/// Called when a path cannot be opened. Its errno would reveal what exists outside the roots, so
/// this throws OutsideRoots unless the path breaks off inside a root, and not at a link.
void require_failure_in_roots(const std::string& path) {
  const int error = errno;
  for (std::filesystem::path at = path; at.has_relative_path(); at = at.parent_path()) {
    if (const Descriptor reached = locate_file(at)) {
      if (!is_in_roots(reached)) break;
      errno = error;
      return;
    }
    if (locate_file(at, O_NOFOLLOW)) break;
  }
  if (!is_in_any("/", allowed_roots)) throw OutsideRoots();
  errno = error;
}

Descriptor open_in_roots(const std::string& path, int flags) {
  // The fast path: without ".." and links, a path that starts with a root is inside it.
  if (is_in_any(path, allowed_roots) && path.find("/..") == kNotFound) {
    Descriptor file = open_resolving(path, flags, RESOLVE_NO_SYMLINKS);
    if (file || (errno != ELOOP && errno != ENOTDIR && !lacks_openat2())) return file;
  }
  const Descriptor found = locate_file(path);
  if (!found) {
    require_failure_in_roots(path);
    return {};
  }
  if (!is_in_roots(found)) throw OutsideRoots();
  return Descriptor(::open(link_to(found).c_str(), flags | O_CLOEXEC));
}

bool stat_in_roots(const std::string& path, struct stat& status) {
  const Descriptor found = locate_file(path);
  if (!found || ::fstat(found.get(), &status) != 0) {
    require_failure_in_roots(path);
    return false;
  }
  if (!S_ISDIR(status.st_mode) && !is_in_roots(found)) throw OutsideRoots();
  return true;
}

/// The folders from which glibc loads encodings and locales on first use. They must stay readable.
std::vector<std::string> folders_of_text_tables() {
  std::vector<std::string> folders = {"/usr/lib/locale"};
  if (Dl_info library{}; ::dladdr(::gnu_get_libc_version(), &library) != 0) {
    folders.push_back(std::filesystem::path(library.dli_fname).replace_filename("gconv"));
  }
  std::erase_if(folders,
                [](const std::string& folder) { return ::access(folder.c_str(), F_OK) != 0; });
  return folders;
}

}  // namespace

void confine_storage(std::vector<std::string> roots) { allowed_roots = std::move(roots); }

bool is_confined() { return !allowed_roots.empty(); }

void confine_process() {
  constexpr std::uint64_t kReading = LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_READ_DIR;
  landlock_ruleset_attr handled{};
  handled.handled_access_fs = kReading;
  const Descriptor rules(
      static_cast<int>(::syscall(SYS_landlock_create_ruleset, &handled, sizeof handled, 0)));
  bool done = static_cast<bool>(rules);
  std::vector<std::string> readable = folders_of_text_tables();
  for (const std::string& root : allowed_roots) {
    if (!is_url(root)) {
      readable.push_back(root);
      continue;
    }
    // The network's thread must be able to read certificates and credentials, so it starts first.
    try {
      Network::of_process();
      service_for(root);
    } catch (const IoFault& fault) {
      throw PipelineError(fmt::format("stokerd --root {}: {}", root, fault.what()));
    }
  }
  for (const std::string& root : readable) {
    const Descriptor folder(::open(root.c_str(), O_PATH | O_CLOEXEC));
    const landlock_path_beneath_attr rule{kReading, folder.get()};
    done = done &&
           ::syscall(SYS_landlock_add_rule, rules.get(), LANDLOCK_RULE_PATH_BENEATH, &rule, 0) == 0;
  }
  if (!done || ::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
      ::syscall(SYS_landlock_restrict_self, rules.get(), 0) != 0) {
    throw PipelineError(
        "your own sources and ops cannot be kept inside the folders of stokerd --root: that takes "
        "a kernel with Landlock (Linux 5.13 or later)");
  }
}

Descriptor open_guarded(const std::string& path, int flags) {
  if (active_recorder != nullptr) active_recorder->note(path);
  if (is_confined()) return open_in_roots(path, flags);
  return Descriptor(::open(path.c_str(), flags | O_CLOEXEC));
}

bool stat_guarded(const std::string& path, struct stat& status) {
  const bool found =
      is_confined() ? stat_in_roots(path, status) : ::stat(path.c_str(), &status) == 0;
  // Folders that a path only passes through are not recorded: their other entries don't matter.
  if (active_recorder != nullptr && !(found && S_ISDIR(status.st_mode)))
    active_recorder->note(path);
  return found;
}

void require_url_in_roots(std::string_view url) {
  if (!is_confined()) return;
  const UrlParts parts(url);
  const std::string path = parts.is_http() ? percent_decoded(parts.path) : std::string(parts.path);
  // Servers differ in what they take for a step up: "%2e%2e", "..;", "..\\", or an escape escaped.
  const std::string twice = percent_decoded(path);
  if (twice.find("/..") != kNotFound || twice.find('\\') != kNotFound) throw OutsideRoots();
  const auto holds_it = [&](const std::string& root) {
    return is_url(root) &&
           is_in_any(parts.origin() + path, {parts.is_http() ? percent_decoded(root) : root});
  };
  if (std::ranges::none_of(allowed_roots, holds_it)) throw OutsideRoots();
}

void note_url_in_listing() {
  if (active_recorder != nullptr) active_recorder->note_url();
}

StampRecorder::StampRecorder(std::vector<std::string> ignored) : ignored_(std::move(ignored)) {
  active_recorder = this;
}

StampRecorder::~StampRecorder() { active_recorder = nullptr; }

void StampRecorder::note(const std::string& path) {
  if (is_in_any(path, ignored_)) return;
  const int error = errno;
  const std::uint64_t stamp = stamp_of_path(path);
  const std::scoped_lock lock(mutex_);
  stamps_.emplace(path, stamp);
  errno = error;
}

std::vector<std::uint8_t> StampRecorder::finish() const {
  Packer out;
  out.number(stamps_.size());
  for (const auto& [path, stamp] : stamps_) {
    out.array(path);
    out.number(stamp);
  }
  return out.finish();
}

}  // namespace stoker
