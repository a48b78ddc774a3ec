#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "stoker/arguments.hpp"

namespace stoker {

/// A folder with one folder of images for each class, listed in torchvision's order.
/// Columns: `image` (the file's bytes) and `label` (int64).
struct ImageFolder {
  std::filesystem::path path{};

  /// The class folders to read, in label order. Empty means all of them, sorted by name.
  std::vector<std::string> classes{};

  static constexpr std::string_view name = "image_folder";
  void describe(Arguments& argument) {
    argument.required("path", path);
    argument("classes", classes);
  }
};

}  // namespace stoker
