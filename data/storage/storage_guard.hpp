#pragma once

// What stands between datasets/storage and the file system in a worker of the daemon: the folders
// that it is confined to, and a witness of what it looks at. Both hold for the whole process.

#include <sys/stat.h>

#include <cstdint>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "base/system/descriptor.hpp"
#include "base/system/faults.hpp"

namespace stoker {

/// The same whether or not anything is there.
class OutsideRoots : public LastingFault {
 public:
  OutsideRoots()
      : LastingFault("it is outside the folders that the daemon serves (stokerd --root)") {}
};

/// From now on, only what is in these folders can be opened. They are absolute and free of links.
/// No other thread may be using storage.
void confine_storage(std::vector<std::string> roots);
bool is_confined();

/// Has the kernel hold this thread, and those that it starts, to the same folders, for code that
/// opens files by itself. Throws PipelineError if it cannot.
void confine_process();

/// As `open` and `stat`, with `errno` set on failure. They throw OutsideRoots, but any folder may
/// be examined, since patterns are matched from the top down.
Descriptor open_guarded(const std::string& path, int flags);
bool stat_guarded(const std::string& path, struct stat& status);

/// Notes every path that is opened or examined while it lives, but for those in some folders.
class StorageWitness {
 public:
  explicit StorageWitness(std::vector<std::string> ignored);
  StorageWitness(const StorageWitness&) = delete;
  StorageWitness& operator=(const StorageWitness&) = delete;
  ~StorageWitness();

  void note(const std::string& path);

  /// As base/system/witness.hpp reads it.
  [[nodiscard]] std::vector<std::uint8_t> finish() const;

 private:
  std::vector<std::string> ignored_;
  std::mutex mutex_;
  std::map<std::string, std::uint64_t> marks_;
};

}  // namespace stoker
