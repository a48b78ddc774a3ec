#pragma once

// Restricts and records file access in the daemon's workers. It confines them to the folders of
// `stokerd --root`, and notes which paths a listing depends on. Both apply to the whole process.

#include <sys/stat.h>

#include <atomic>
#include <cstdint>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "base/system/descriptor.hpp"
#include "base/system/faults.hpp"

namespace stoker {

/// Thrown whether or not the path exists, so that it reveals nothing.
class OutsideRoots : public LastingFault {
 public:
  OutsideRoots()
      : LastingFault("it is outside the folders that the daemon serves (stokerd --root)") {}
};

/// From now on, only what is in these folders can be opened. They are absolute and free of links,
/// or URLs with no slash at the end. No other thread may be using storage.
void confine_storage(std::vector<std::string> roots);
bool is_confined();

/// Uses Landlock to confine this thread and its future threads to the same folders, for users' code
/// that opens files by itself. Throws PipelineError if it cannot.
void confine_process();

/// As `open` and `stat`, with `errno` set on failure. They throw OutsideRoots, but any folder may
/// be examined, since patterns are matched from the top down.
Descriptor open_guarded(const std::string& path, int flags);
bool stat_guarded(const std::string& path, struct stat& status);

/// Throws OutsideRoots. Call it for every URL that is fetched, and for every redirect.
void require_url_in_roots(std::string_view url);

/// Tells the `StampRecorder`, if there is one. Only the threads of a listing may call it.
void note_url_in_listing();

/// While it lives, records the state of every path that is opened or examined, except in the
/// `ignored` folders. The daemon uses that to tell later whether a listing is still valid.
class StampRecorder {
 public:
  explicit StampRecorder(std::vector<std::string> ignored);
  StampRecorder(const StampRecorder&) = delete;
  StampRecorder& operator=(const StampRecorder&) = delete;
  ~StampRecorder();

  void note(const std::string& path);

  /// The daemon has no way to check a URL, so a listing that rests on one has no record.
  void note_url() { has_urls_ = true; }
  [[nodiscard]] bool is_complete() const { return !has_urls_; }

  /// Returns the record, in the form that `stamps_match` in base/system/listing_stamps.hpp checks.
  [[nodiscard]] std::vector<std::uint8_t> finish() const;

 private:
  std::vector<std::string> ignored_;
  std::atomic<bool> has_urls_ = false;
  std::mutex mutex_;
  std::map<std::string, std::uint64_t> stamps_;
};

}  // namespace stoker
