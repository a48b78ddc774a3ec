#include "data/storage/cache/cache_folder.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <thread>

#include "base/flags/flag_values.hpp"
#include "base/math/random.hpp"
#include "base/text/text.hpp"
#include "data/storage/cache/cache_room.hpp"

namespace stoker {
namespace {

namespace fs = std::filesystem;

constexpr std::chrono::milliseconds kPoll{10};
constexpr double kStalledSeconds = 10;

/// Sync after this many bytes, so that closing the file never takes long enough to look like a
/// hang.
constexpr std::uint64_t kFlushBytes = std::uint64_t{64} << 20;

/// A draft asks for this much room beyond what it has written.
constexpr std::uint64_t kLeastRoom = 8 << 10;
constexpr std::uint64_t kMostRoom = 4 << 20;

constexpr const char* kTooLargeForMemory = "is too large for the memory";

[[noreturn]] void fail_in_cache(const std::string& path) {
  const int error = errno;
  throw CacheFault(fmt::format("{}: {}", path, system_message(error)));
}

/// The folder in a variable. A relative path is ignored, as the XDG specification asks.
std::string folder_in(const char* variable) {
  const char* const value = std::getenv(variable);
  return value != nullptr && value[0] == '/' ? value : "";
}

/// The root in a folder that other users may have too.
std::string own_root_in(const std::string& folder) {
  return fmt::format("{}/stoker-cache-{}", folder, ::geteuid());
}

std::string temporary_root() {
  const std::string folder = folder_in("TMPDIR");
  return own_root_in(folder.empty() ? "/tmp" : folder);
}

void make_folder(const std::string& path) {
  if (!make_cache_folder(path)) fail_in_cache(path);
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
  if (const char* const chosen = std::getenv("STOKER_CACHE_DIR"); chosen && chosen[0] != '\0') {
    if (chosen[0] != '/') FlagValue{"STOKER_CACHE_DIR", chosen}.refuse("an absolute path");
    if (own_root_in(chosen) == temporary_root()) return {temporary_root()};
    return {own_root_in(chosen), temporary_root()};
  }
  std::string home = folder_in("XDG_CACHE_HOME");
  if (home.empty() && !folder_in("HOME").empty()) home = folder_in("HOME") + "/.cache";
  if (home.empty()) return {temporary_root()};
  return {home + "/stoker", temporary_root()};
}

bool is_trusted(const std::string& root) {
  struct stat status{};
  return !root.ends_with(own_root_in("")) ||
         (::lstat(root.c_str(), &status) == 0 && S_ISDIR(status.st_mode) &&
          status.st_uid == ::geteuid() && (status.st_mode & (S_IWGRP | S_IWOTH)) == 0);
}

std::string writable_cache_root() {
  for (const std::string& root : cache_roots()) {
    if (make_cache_folder(root) && is_trusted(root) && ::access(root.c_str(), W_OK) == 0) {
      return root;
    }
  }
  return {};
}

std::optional<std::uint64_t> cache_size_setting() {
  const char* const text = std::getenv("STOKER_CACHE_SIZE");
  if (text == nullptr || text[0] == '\0') return std::nullopt;
  return std::string_view(text) == "0" ? 0 : parse_size({"STOKER_CACHE_SIZE", text});
}

bool make_cache_folder(const std::string& path) {
  const auto make = [&] { return ::mkdir(path.c_str(), 0700) == 0 || errno == EEXIST; };
  return make() || (errno == ENOENT && fs::path(path).has_relative_path() &&
                    make_cache_folder(fs::path(path).parent_path()) && make());
}

Descriptor cache_scratch_file() {
  const std::string root = writable_cache_root();
  if (root.empty()) throw CacheFault("no folder for the cache can be written");
  std::string path = root + "/scratch.XXXXXX";
  Descriptor file(::mkostemp(path.data(), O_CLOEXEC));
  if (!file) fail_in_cache(root);
  ::unlink(path.c_str());
  return file;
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
    : root_(fs::path(folder).parent_path().parent_path()),
      path_(folder + draft_prefix() + "XXXXXX") {
  make_folder(folder);  // Eviction removes empty ones.
  file_ = Descriptor(::mkostemp(path_.data(), O_CLOEXEC));
  if (!file_) fail_in_cache(folder);
  ::flock(file_.get(), LOCK_SH | LOCK_NB);
}

CacheDraft::~CacheDraft() {
  if (!path_.empty()) ::unlink(path_.c_str());
}

void CacheDraft::write(Bytes bytes) {
  size_ += bytes.size();
  if (size_ > room_) {
    if (root_.empty()) throw CacheFault(kTooLargeForMemory);
    const std::uint64_t more = size_ - room_ + std::clamp(size_ / 8, kLeastRoom, kMostRoom);
    make_room_for_entry(root_, more);
    room_ += more;
  }
  while (!bytes.empty()) {
    const ssize_t written = ::write(file_.get(), bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) {
      if (root_.empty()) throw CacheFault(kTooLargeForMemory);
      fail_in_cache(path_);
    }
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
