#pragma once

// Looks for the parts of a dataset near the file that the user named.

#include <optional>
#include <string>
#include <string_view>

#include "data/storage/storage.hpp"

namespace stoker::detection {

/// As `kind_of`, but a place that may not be looked at counts as empty.
std::optional<FolderEntry::Kind> kind_if_allowed(const std::string& path);

inline bool is_file(const std::string& path) {
  return kind_if_allowed(path) == FolderEntry::Kind::file;
}
inline bool is_folder(const std::string& path) {
  return kind_if_allowed(path) == FolderEntry::Kind::folder;
}

/// With a slash at the end.
std::string as_folder(std::string path);

/// The folder that holds a file or a folder, with a slash at the end. The top is its own.
std::string folder_above(std::string_view path);

/// The name of a file or a folder.
std::string last_name(std::string_view path);

/// A name up to its last dot.
inline std::string stem_of(std::string_view name) {
  return std::string(name.substr(0, name.rfind('.')));
}

}  // namespace stoker::detection
