#pragma once

// Sources reach storage only through this header, which reads ranges of files and lists folders.
// Failures throw IoFault, or LastingFault if retrying would not help. Messages leave out the path,
// which the caller adds.

#include <compare>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/system/descriptor.hpp"
#include "base/tensor/buffer.hpp"

namespace stoker {

/// What tells one version of a file from another. Times are in nanoseconds.
struct FileStamp {
  std::uint64_t size = 0;
  std::int64_t modified = 0;

  /// The ctime. Unlike `modified`, no program can set it back, but chown and link update it too.
  std::int64_t changed = 0;

  [[nodiscard]] bool has_same_data(const FileStamp& other) const {
    return size == other.size && modified == other.modified;
  }

  friend bool operator==(const FileStamp&, const FileStamp&) = default;
};

/// The same for every path that leads to one file or folder.
struct FileIdentity {
  std::uint64_t device = 0;
  std::uint64_t inode = 0;

  friend auto operator<=>(FileIdentity, FileIdentity) = default;
};

/// A regular file, open for reading on one thread. Every read gives the bytes that the file had
/// when it was opened, or fails. It is never mapped, so one that shrinks gives no SIGBUS.
class StoredFile {
 public:
  /// Refuses a pipe or a device without waiting for it.
  explicit StoredFile(std::string path);
  StoredFile(const StoredFile&) = delete;
  StoredFile& operator=(const StoredFile&) = delete;
  virtual ~StoredFile() = default;

  [[nodiscard]] const std::string& path() const { return path_; }

  /// As it was when opened.
  [[nodiscard]] const FileStamp& stamp() const { return stamp_; }
  [[nodiscard]] std::uint64_t size() const { return stamp_.size; }

  [[nodiscard]] FileIdentity identity() const { return identity_; }

  /// When the data at this path last changed. A chown, or a modification time in the future, is
  /// ignored. Moving an older file here counts as a change only if that happened after `since`.
  [[nodiscard]] std::int64_t written(std::int64_t since) const;

  /// Fills all of `out`.
  void read(std::uint64_t offset, MutableBytes out) const;
  void prefetch(std::uint64_t offset, std::uint64_t size) const;

  /// A digest of four small parts of the file, or of all of a file up to 16 KiB.
  [[nodiscard]] std::uint64_t excerpt() const;

  /// Whether a read has failed. On a network file system, opening the file again may mend that.
  [[nodiscard]] bool failed() const { return failed_; }

 protected:
  /// Reads without checking whether the file has changed.
  virtual void fetch(std::uint64_t offset, MutableBytes out) const;

  /// Called when the stamp is no longer `stamp()`. It throws unless the data is the same.
  virtual void on_change(const FileStamp& now) const;

  [[nodiscard]] FileStamp stamp_now() const;
  void set_failed() const { failed_ = true; }

 private:
  std::string path_;
  Descriptor descriptor_;
  FileStamp stamp_;
  FileIdentity identity_;
  mutable bool failed_ = false;
};

/// Throws the LastingFault for a file that is not as it was listed.
[[noreturn]] void refuse_changed();

/// Call this in a catch block. It rethrows the IoFault, with `path` before its message.
[[noreturn]] void rethrow_naming(std::string_view path);

struct FolderEntry {
  /// A link has the kind of what it leads to. `special` is a pipe, a socket or a device.
  enum class Kind : std::uint8_t { file, folder, special, broken_link };

  std::string name;
  Kind kind;
};

struct Folder {
  FileIdentity identity;

  /// In the order of their names' bytes, without "." and "..".
  std::vector<FolderEntry> entries;
};

/// Calls `alive` at the start, and after every few hundred entries.
Folder list_folder(const std::string& path, const std::function<void()>& alive);

/// Returns nullopt if nothing is at this path.
std::optional<FolderEntry::Kind> kind_of(const std::string& path);

/// The absolute path, with symbolic links resolved.
std::string real_path(const std::string& path);

}  // namespace stoker
