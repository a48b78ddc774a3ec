#include "data/storage/cache_folder.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <thread>

#include "base/math/random.hpp"
#include "base/text/text.hpp"

namespace stoker {
namespace {

namespace fs = std::filesystem;

constexpr std::chrono::milliseconds kPoll{10};
constexpr double kStalledSeconds = 10;

/// Sync after this many bytes, so that closing the file never takes long enough to look like a
/// hang.
constexpr std::uint64_t kFlushBytes = std::uint64_t{64} << 20;

[[noreturn]] void fail_in_cache(const std::string& path) {
  const int error = errno;
  throw CacheFault(fmt::format("{}: {}", path, system_message(error)));
}

/// The folder in a variable. A relative path is ignored, as the XDG specification asks.
std::string folder_in(const char* variable) {
  const char* const value = std::getenv(variable);
  return value != nullptr && value[0] == '/' ? value : "";
}

std::string temporary_root() {
  const std::string folder = folder_in("TMPDIR");
  return fmt::format("{}/stoker-cache-{}", folder.empty() ? "/tmp" : folder, ::geteuid());
}

/// Makes a folder and its parents, for this user alone, since copies of their data go there.
void make_folder(const fs::path& path) {
  if (::mkdir(path.c_str(), 0700) == 0 || errno == EEXIST) return;
  if (errno != ENOENT || !path.has_relative_path()) fail_in_cache(path);
  make_folder(path.parent_path());
  if (::mkdir(path.c_str(), 0700) != 0 && errno != EEXIST) fail_in_cache(path);
}

std::string draft_prefix() { return fmt::format("draft.{:016x}.", this_host()); }

/// Removes what dead processes left. The caller holds the lock, so no process on this machine is
/// writing. The lock may not reach other machines, so their drafts are removed only when old.
void remove_drafts(const std::string& folder) {
  const auto long_ago = fs::file_time_type::clock::now() - std::chrono::hours(1);
  std::error_code error;
  for (fs::directory_iterator at(folder, error), end; !error && at != end; at.increment(error)) {
    const std::string name = at->path().filename();
    std::error_code ignored;
    if (name.starts_with(draft_prefix()) ||
        (name.starts_with("draft.") && at->last_write_time(ignored) < long_ago)) {
      fs::remove(*at, ignored);
    }
  }
}

}  // namespace

std::vector<std::string> cache_roots() {
  std::string home = folder_in("XDG_CACHE_HOME");
  if (home.empty() && !folder_in("HOME").empty()) home = folder_in("HOME") + "/.cache";
  if (home.empty()) return {temporary_root()};
  return {home + "/stoker", temporary_root()};
}

bool is_trusted(const std::string& root) {
  struct stat status{};
  return root != temporary_root() ||
         (::lstat(root.c_str(), &status) == 0 && S_ISDIR(status.st_mode) &&
          status.st_uid == ::geteuid() && (status.st_mode & (S_IWGRP | S_IWOTH)) == 0);
}

std::uint64_t this_host() {
  std::array<char, 256> name{};
  ::gethostname(name.data(), name.size() - 1);
  return Hash().add(std::string_view(name.data())).value();
}

CacheLock::CacheLock(const std::string& root, const std::string& name, const Advance& advance) {
  make_folder(root);
  if (!is_trusted(root)) throw CacheFault(root + ": it is not this user's alone");
  const std::string folder = root + "/" + name;
  make_folder(folder);
  lock_ = Descriptor(::open((folder + "/lock").c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600));
  if (!lock_) fail_in_cache(folder);

  timespec last_heartbeat{};
  while (::flock(lock_.get(), LOCK_EX | LOCK_NB) != 0) {
    struct stat status{};
    if ((errno != EWOULDBLOCK && errno != EINTR) || ::fstat(lock_.get(), &status) != 0) return;
    if (status.st_mtim.tv_sec != last_heartbeat.tv_sec ||
        status.st_mtim.tv_nsec != last_heartbeat.tv_nsec) {
      last_heartbeat = status.st_mtim;
      since_heartbeat_.lap();
    }
    if (since_heartbeat_.seconds() > kStalledSeconds) return;
    advance(0);
    std::this_thread::sleep_for(kPoll);
  }
  remove_drafts(folder);
}

// Unlock explicitly: closing would leave the lock with any child that was forked meanwhile.
CacheLock::~CacheLock() { ::flock(lock_.get(), LOCK_UN); }

void CacheLock::heartbeat() {
  if (since_heartbeat_.seconds() < 1) return;
  since_heartbeat_.lap();
  ::futimens(lock_.get(), nullptr);
}

CacheDraft::CacheDraft(const std::string& folder)
    : path_(folder + draft_prefix() + "XXXXXX"), file_(::mkostemp(path_.data(), O_CLOEXEC)) {
  if (!file_) fail_in_cache(folder);
}

CacheDraft::~CacheDraft() {
  if (!path_.empty()) ::unlink(path_.c_str());
}

void CacheDraft::write(Bytes bytes) {
  size_ += bytes.size();
  while (!bytes.empty()) {
    const ssize_t written = ::write(file_.get(), bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) fail_in_cache(path_);
    if (written > 0) bytes = bytes.subspan(static_cast<std::size_t>(written));
  }
  if (size_ - flushed_ < kFlushBytes) return;
  if (::fdatasync(file_.get()) != 0 && errno != EINVAL) fail_in_cache(path_);
  flushed_ = size_;
}

void CacheDraft::publish(const std::string& path) {
  if (::close(file_.release()) != 0 || std::rename(path_.c_str(), path.c_str()) != 0)
    fail_in_cache(path);
  path_.clear();
}

}  // namespace stoker
