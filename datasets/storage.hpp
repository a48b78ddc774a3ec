#pragma once

// The one way from sources to storage: byte ranges of files, and the entries of folders. All of it
// throws IoFault, with a message that leaves the path to the caller.

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "core/buffer.hpp"
#include "core/descriptor.hpp"

namespace stoker {

/// A regular file, open for reading.
class StoredFile {
 public:
  /// Refuses a pipe or a device without waiting for it.
  explicit StoredFile(const std::string& path);

  /// As it was when opened.
  [[nodiscard]] std::uint64_t size() const { return size_; }

  /// Fills all of `out`.
  void read(std::uint64_t offset, MutableBytes out) const;

 private:
  Descriptor descriptor_;
  std::uint64_t size_ = 0;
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

}  // namespace stoker
