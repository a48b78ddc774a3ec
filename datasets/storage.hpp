#pragma once

// The one way from sources to storage: byte ranges of files, and the entries of folders. All of it
// throws IoFault, with a message that leaves the path to the caller.

#include <atomic>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "core/buffer.hpp"
#include "core/descriptor.hpp"

namespace stoker {

/// What tells one version of a file from another. Times are in nanoseconds.
struct FileStamp {
  std::uint64_t size = 0;
  std::int64_t modified = 0;

  /// Unlike `modified`, no program can set this back. A new owner or link moves it too.
  std::int64_t changed = 0;

  friend bool operator==(const FileStamp&, const FileStamp&) = default;
};

/// A regular file, open for reading. It is never mapped, so one that shrinks gives an error and not
/// SIGBUS.
class StoredFile {
 public:
  /// Refuses a pipe or a device without waiting for it.
  explicit StoredFile(std::string path);

  [[nodiscard]] const std::string& path() const { return path_; }

  /// As it was when opened.
  [[nodiscard]] const FileStamp& stamp() const { return stamp_; }
  [[nodiscard]] std::uint64_t size() const { return stamp_.size; }

  /// Fills all of `out`.
  void read(std::uint64_t offset, MutableBytes out) const;
  void prefetch(std::uint64_t offset, std::uint64_t size) const;

  /// After a failed read, a network file system may need the file opened again.
  [[nodiscard]] bool failed() const { return failed_; }

 private:
  std::string path_;
  Descriptor descriptor_;
  FileStamp stamp_;
  mutable std::atomic<bool> failed_ = false;
};

struct FolderEntry {
  /// A link has the kind of what it leads to. `special` is a pipe, a socket or a device.
  enum class Kind : std::uint8_t { file, folder, special, broken_link };

  std::string name;
  Kind kind;
};

struct Folder {
  /// The same for every path that leads to one folder.
  struct Identity {
    std::uint64_t device = 0;
    std::uint64_t inode = 0;

    friend bool operator==(Identity, Identity) = default;
  };

  Identity identity;

  /// In the order of their names' bytes, without "." and "..".
  std::vector<FolderEntry> entries;
};

/// Calls `alive` at the start, and after every few hundred entries.
Folder list_folder(const std::string& path, const std::function<void()>& alive);

/// Nothing if there is no such entry.
std::optional<FolderEntry::Kind> kind_of(const std::string& path);

/// Absolute, and free of links.
std::string real_path(const std::string& path);

}  // namespace stoker
