#pragma once

#include <functional>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "data/storage/omissions.hpp"
#include "data/storage/storage.hpp"

namespace stoker {

/// The images that lie directly in one folder.
struct ImageGroup {
  /// Inside the tree, with no slash at the end.
  std::string folder;
  std::vector<std::string> names;
  std::vector<FileStamp> stamps{};  ///< One for each name in a bucket. Otherwise none.
};

/// Finds the images below a folder, as torchvision does, but skips the junk that operating systems
/// and editors leave. Other files that may have been meant as samples are noted in `omissions`.
/// Throws PipelineError if a folder cannot be read.
class ImageTree {
 public:
  /// What lies directly in one folder. Each list is in order.
  struct Content {
    FileIdentity identity{};
    std::vector<std::string> folders{};
    std::vector<std::string> images{};
    std::vector<std::string> archives{};

    /// Links to nowhere that may have been folders.
    std::vector<std::string> broken_links{};

    /// One for each image in a bucket. Otherwise none.
    std::vector<FileStamp> stamps{};
  };

  /// `root` ends with a slash.
  ImageTree(std::string root, std::function<void()> alive, Omissions& omissions);

  [[nodiscard]] const Content& top() const { return top_; }

  /// Lists these folders at the top and all below them, many at a time, for `images_below` to use.
  void list_ahead(std::span<const std::string> folders);

  /// The images in and below one of the folders at the top, in order. No group is empty.
  std::vector<ImageGroup> images_below(const std::string& folder);

 private:
  /// For one unknown suffix: how many files were seen, and whether any was a picture.
  struct Sniffed {
    int files = 0;
    bool has_pictures = false;
  };

  /// `path` ends with a slash.
  [[nodiscard]] Folder list(const std::string& path);
  Content classify(Folder folder, const std::string& path);
  void note_unknown(const std::string& path, const std::string& name);

  std::string root_;
  std::function<void()> alive_;
  Omissions& omissions_;
  std::map<FileIdentity, std::string> visited_;
  std::map<std::string, Sniffed> sniffed_;
  std::map<std::string, Folder> listed_ahead_;
  Content top_;
};

}  // namespace stoker
