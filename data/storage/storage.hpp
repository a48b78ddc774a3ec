#pragma once

// Sources reach storage only through this header, which reads ranges of files and lists folders. A
// path may be a URL: each call goes to the `Store` for it (see store.hpp). Failures throw IoFault,
// or LastingFault if retrying would not help. Messages leave out the path, which the caller adds.

#include <compare>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/tensor/buffer.hpp"
#include "base/text/url.hpp"

namespace stoker {

/// What tells one version of a file from another. Times are in nanoseconds.
struct FileStamp {
  std::uint64_t size = 0;
  std::int64_t modified = 0;

  /// The ctime. Unlike `modified`, no program can set it back, but chown and link update it too.
  std::int64_t changed = 0;

  /// For an object, a hash of its ETag, which is never 0; its times are 0. For a local file, 0.
  std::uint64_t tag = 0;

  [[nodiscard]] bool has_same_data(const FileStamp& other) const {
    return size == other.size && modified == other.modified && tag == other.tag;
  }

  friend bool operator==(const FileStamp&, const FileStamp&) = default;
};

/// The same for every path that leads to one file or folder.
struct FileIdentity {
  std::uint64_t device = 0;
  std::uint64_t inode = 0;

  friend auto operator<=>(FileIdentity, FileIdentity) = default;
};

/// A file, or an object in a bucket, open for reading on one thread. Every read gives the bytes
/// that it had when it was opened, or fails.
class StoredFile {
 public:
  StoredFile(const StoredFile&) = delete;
  StoredFile& operator=(const StoredFile&) = delete;
  virtual ~StoredFile() = default;

  /// A URL here has no password and no query.
  [[nodiscard]] const std::string& path() const { return path_; }

  /// As it was when opened.
  [[nodiscard]] const FileStamp& stamp() const { return stamp_; }
  [[nodiscard]] std::uint64_t size() const { return stamp_.size; }

  [[nodiscard]] FileIdentity identity() const { return identity_; }

  /// When the data at this path last changed, in nanoseconds since 1970, or 0 if its version is
  /// checked instead. `since` is when the data was listed.
  [[nodiscard]] virtual std::int64_t written(std::int64_t /*since*/) const { return 0; }

  /// Fills all of `out`.
  virtual void read(std::uint64_t offset, MutableBytes out) const = 0;

  /// Starts reading, and neither waits nor fails. It goes on after this file is closed.
  virtual void prefetch(std::uint64_t offset, std::uint64_t size) const = 0;

  /// Whether a read has failed. Opening the file again may mend that.
  [[nodiscard]] bool failed() const { return failed_; }

 protected:
  explicit StoredFile(std::string path) : path_(std::move(path)) {}

  void set_stamp(const FileStamp& stamp, FileIdentity identity) {
    stamp_ = stamp;
    identity_ = identity;
  }
  void set_failed() const { failed_ = true; }

 private:
  std::string path_;
  FileStamp stamp_;
  FileIdentity identity_;
  mutable bool failed_ = false;
};

/// One version of a file, as a listing found it.
struct FileVersion {
  FileStamp stamp{};

  /// A digest of a few small parts of a local file. It is 0 for an object.
  std::uint64_t excerpt = 0;

  FileIdentity identity{};
};

FileVersion version_of(const std::string& path);

/// Opens whatever version is there now. An object takes a request for that.
std::shared_ptr<const StoredFile> open_file(std::string path);

/// Opens that version. This or a later read throws LastingFault if the file has changed. An object
/// takes no request until it is read.
std::shared_ptr<const StoredFile> open_file(std::string path, const FileVersion& listed);

/// Starts reading a file whose version is not known, and does not wait for it.
void prefetch_file(const std::string& path);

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

  /// The stamp of each entry, if the listing gave them, as a bucket's does. Otherwise empty.
  std::vector<FileStamp> stamps{};
};

/// Calls `alive` at the start, and after every few hundred entries.
Folder list_folder(const std::string& path, const std::function<void()>& alive);

/// Returns nullopt if nothing is at this path.
std::optional<FolderEntry::Kind> kind_of(const std::string& path);

/// The absolute path, with symbolic links resolved; or the URL, without its secrets.
std::string real_path(const std::string& path);

}  // namespace stoker
