#include "data/sources/detection/nearby_files.hpp"

#include "base/system/faults.hpp"

namespace stoker::detection {
namespace {

std::string_view without_last_slash(std::string_view path) {
  return path.ends_with('/') ? path.substr(0, path.size() - 1) : path;
}

}  // namespace

std::optional<FolderEntry::Kind> kind_if_allowed(const std::string& path) {
  try {
    return kind_of(path);
  } catch (const LastingFault&) {
    return std::nullopt;
  }
}

std::string as_folder(std::string path) {
  if (!path.ends_with('/')) path += '/';
  return path;
}

std::string folder_above(std::string_view path) {
  const std::string_view above = path.substr(0, without_last_slash(path).rfind('/') + 1);
  return above.empty() || above.ends_with("://") ? as_folder(std::string(path))
                                                 : std::string(above);
}

std::string last_name(std::string_view path) {
  path = without_last_slash(path);
  return std::string(path.substr(path.rfind('/') + 1));
}

}  // namespace stoker::detection
