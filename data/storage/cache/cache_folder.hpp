#pragma once

// The cache's folders, their locks, and the files that are being written in them.

#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "base/system/clock.hpp"
#include "base/system/descriptor.hpp"
#include "base/tensor/buffer.hpp"
#include "data/storage/progress.hpp"

namespace stoker {

/// A cache folder cannot be written. The caller tries the next of `cache_roots`.
class CacheFault : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Where entries may be, best first: under STOKER_CACHE_DIR or else the user's cache folder,
/// and then under TMPDIR.
std::vector<std::string> cache_roots();

/// False if another user could have put files there.
bool is_trusted(const std::string& root);

/// Makes and returns the first root that can be written. Empty if there is none.
std::string writable_cache_root();

/// The bytes of STOKER_CACHE_SIZE, if it is set. Throws PipelineError if it is malformed.
std::optional<std::uint64_t> cache_size_setting();

/// Makes a folder and its parents, for this user alone, since copies of their data go there. If it
/// returns false, `errno` says why.
bool make_cache_folder(const std::string& path);

/// A file without a name on the cache's disk. Throws CacheFault.
Descriptor cache_scratch_file();

/// A hash of the host name, which tells apart machines that share a cache.
std::uint64_t this_host();

/// Makes one folder of the cache, and locks it for writing. The kernel releases the lock of a
/// process that dies. If the holder stalls, or the file system has no locks, the constructor
/// returns without the lock, and then two processes do the same work.
class CacheLock {
 public:
  CacheLock(const std::string& root, const std::string& name, const Advance& advance);
  CacheLock(const CacheLock&) = delete;
  CacheLock& operator=(const CacheLock&) = delete;
  ~CacheLock();

  /// Call this often. It shows waiting processes that the holder has not stalled.
  void heartbeat();

 private:
  Descriptor lock_;
  Stopwatch since_heartbeat_;
};

/// A file being written, which is removed unless it is published. It makes room for itself.
class CacheDraft {
 public:
  /// `folder` ends with a slash.
  explicit CacheDraft(const std::string& folder);

  /// Writes at most `room` bytes into a file that is not in the cache, and so cannot be published.
  CacheDraft(Descriptor file, std::uint64_t room) : file_(std::move(file)), room_(room) {}

  CacheDraft(const CacheDraft&) = delete;
  CacheDraft& operator=(const CacheDraft&) = delete;
  ~CacheDraft();

  void write(Bytes bytes);
  void publish(const std::string& path);

  [[nodiscard]] std::uint64_t size() const { return size_; }

 private:
  std::string root_;
  std::string path_;
  Descriptor file_;
  std::uint64_t size_ = 0;
  std::uint64_t flushed_ = 0;
  std::uint64_t room_ = 0;
};

}  // namespace stoker
