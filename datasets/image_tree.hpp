#pragma once

#include <functional>
#include <string>
#include <vector>

#include "datasets/storage.hpp"

namespace stoker {

/// The images that lie directly in one folder.
struct ImageGroup {
  /// Inside the tree, with no slash at the end.
  std::string folder;
  std::vector<std::string> names;
};

/// Finds the images below a folder, as torchvision does, but without what operating systems and
/// editors leave there. Throws PipelineError if a folder cannot be read.
class ImageTree {
 public:
  /// `root` ends with a slash.
  ImageTree(std::string root, std::function<void()> alive);

  /// The folders at the top, in order.
  [[nodiscard]] const std::vector<std::string>& top_folders() const { return top_.folders; }

  /// The images at the top, in order.
  [[nodiscard]] const std::vector<std::string>& top_images() const { return top_.images; }

  /// The images in and below one of the folders at the top, in order. No group is empty.
  std::vector<ImageGroup> images_below(const std::string& folder);

  /// What has been left out so far, although it may have been meant as data.
  [[nodiscard]] const std::vector<std::string>& warnings() const { return warnings_; }

 private:
  struct Content {
    Folder::Identity identity;
    std::vector<std::string> folders;
    std::vector<std::string> images;
  };

  /// `path` ends with a slash.
  Content read(const std::string& path);

  std::string root_;
  std::function<void()> alive_;
  std::vector<std::string> warnings_;
  Content top_;
};

/// The suffixes of images, for messages.
std::string image_suffixes();

}  // namespace stoker
