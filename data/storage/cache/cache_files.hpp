#pragma once

// Finds and removes the files in a cache. There are two sorts. *Ranges* are downloaded, and cheap
// to get again. *Entries* are made from the data, such as listings, indexes and unpacked copies, in
// a folder for each file that they were made from.

#include <cstdint>
#include <string>
#include <vector>

#include "data/storage/cache/cache_locks.hpp"

namespace stoker {

constexpr std::size_t kRangeFolders = 256;

struct FileInCache {
  std::string path;
  std::uint64_t bytes = 0;  ///< On the disk.

  /// When it was last used, in nanoseconds since 1970. A later time than now asks to keep it.
  std::int64_t used = 0;
};

/// Each adds the files to `found`, and returns the bytes that they and their folders take.
std::uint64_t find_ranges(const std::string& root, std::size_t folder,
                          std::vector<FileInCache>& found);
std::uint64_t find_entries(const std::string& root, std::vector<FileInCache>& found);

/// Records that an entry is used now. One that is `costly` to make for its size, as a listing is,
/// outlasts others that are up to a week newer.
void note_use(const std::string& entry, bool costly = false);

/// Spares an entry from removal for as long as this process lives. It need not exist yet. An entry
/// is also spared while anyone has an `flock` on it.
void pin_entry(const std::string& entry);

/// Each returns whether it removed the file.
bool remove_range(const std::string& path);

class EntryRemover {
 public:
  explicit EntryRemover(const std::string& root);

  /// Leaves an entry that is in use.
  bool operator()(const std::string& path) const;

 private:
  CacheLocks pins_;
};

}  // namespace stoker
