#pragma once

// The cache's dealings with the file system: where it is, its locks, and files being written.

#include <stdexcept>
#include <string>
#include <vector>

#include "base/system/clock.hpp"
#include "base/system/descriptor.hpp"
#include "base/tensor/buffer.hpp"
#include "data/storage/progress.hpp"

namespace stoker {

/// A cache folder cannot be written. The next one may do.
class CacheFault : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Where entries may be, best first: the user's cache folder, then one under TMPDIR.
std::vector<std::string> cache_roots();

/// False if another user could have put files there.
bool is_trusted(const std::string& root);

/// Tells machines apart that share a cache.
std::uint64_t this_host();

/// The turn to write in one folder of the cache, which it makes. The kernel ends the turn of a
/// process that dies. One that merely stalls is not waited for long, and where the file system has
/// no locks nobody waits: then two processes do the same work.
class CacheTurn {
 public:
  CacheTurn(const std::string& root, const std::string& name, const Advance& advance);
  CacheTurn(const CacheTurn&) = delete;
  CacheTurn& operator=(const CacheTurn&) = delete;
  ~CacheTurn();

  /// Shows those who wait that the work goes on.
  void keep();

 private:
  Descriptor lock_;
  Stopwatch since_kept_;
};

/// A file being written, which is removed unless it is published.
class CacheDraft {
 public:
  /// `folder` ends with a slash.
  explicit CacheDraft(const std::string& folder);
  CacheDraft(const CacheDraft&) = delete;
  CacheDraft& operator=(const CacheDraft&) = delete;
  ~CacheDraft();

  void write(Bytes bytes);
  void publish(const std::string& path);

  [[nodiscard]] std::uint64_t size() const { return size_; }

 private:
  std::string path_;
  Descriptor file_;
  std::uint64_t size_ = 0;
  std::uint64_t flushed_ = 0;
};

}  // namespace stoker
