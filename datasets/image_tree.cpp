#include "datasets/image_tree.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <string_view>
#include <utility>

#include "core/faults.hpp"
#include "core/text.hpp"
#include "stoker/errors.hpp"

namespace stoker {
namespace {

/// torchvision's, including formats with no codec here: such a file is then reported as a bad
/// sample, instead of silently missing.
constexpr auto kSuffixes = std::to_array<std::string_view>(
    {".jpg", ".jpeg", ".png", ".ppm", ".bmp", ".pgm", ".tif", ".tiff", ".webp"});

constexpr auto kSystemFolders =
    std::to_array<std::string_view>({"__MACOSX", "__pycache__", "@eaDir", "lost+found",
                                     "$RECYCLE.BIN", "System Volume Information"});

bool is_junk(std::string_view name) {
  return name.starts_with('.') || std::ranges::count(kSystemFolders, name) > 0;
}

bool has_image_suffix(std::string_view name) {
  const std::size_t dot = name.rfind('.');
  if (dot == std::string_view::npos) return false;
  const auto lower = [](char c) { return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c; };
  return std::ranges::any_of(kSuffixes, [&](std::string_view suffix) {
    return std::ranges::equal(name.substr(dot), suffix, {}, lower);
  });
}

}  // namespace

ImageTree::ImageTree(std::string root, std::function<void()> alive)
    : root_(std::move(root)), alive_(std::move(alive)), top_(read(root_)) {}

ImageTree::Content ImageTree::read(const std::string& path) {
  Folder folder;
  try {
    folder = list_folder(path, alive_);
  } catch (const IoFault& fault) {
    const std::string shown = path.size() > 1 ? path.substr(0, path.size() - 1) : path;
    throw PipelineError(fmt::format("source.path: {}: {}", shown, fault.what()));
  }
  using Kind = FolderEntry::Kind;
  Content content{folder.identity, {}, {}};
  for (auto& [name, kind] : folder.entries) {
    if (is_junk(name)) continue;
    if (kind == Kind::folder) {
      content.folders.push_back(std::move(name));
    } else if (!has_image_suffix(name)) {
      if (kind == Kind::broken_link) {
        warnings_.push_back(fmt::format("{}{} is left out: it is a broken link", path, name));
      }
    } else if (kind == Kind::special) {
      warnings_.push_back(fmt::format("{}{} is left out: it is not a regular file", path, name));
    } else {
      // A broken link counts too, so that a missing mount is an error and not a smaller dataset.
      content.images.push_back(std::move(name));
    }
  }
  return content;
}

std::vector<ImageGroup> ImageTree::images_below(const std::string& folder) {
  struct Visit {
    std::string folder;
    std::size_t depth;
  };
  std::vector<Visit> pending{{folder, 1}};
  std::vector<Folder::Identity> ancestors{top_.identity};
  std::vector<ImageGroup> groups;
  while (!pending.empty()) {
    const Visit visit = std::move(pending.back());
    pending.pop_back();
    ancestors.resize(visit.depth);
    Content content = read(root_ + visit.folder + "/");
    if (std::ranges::count(ancestors, content.identity) > 0) {
      warnings_.push_back(fmt::format("{}{} is left out: it leads back to a folder that holds it",
                                      root_, visit.folder));
      continue;
    }
    ancestors.push_back(content.identity);
    for (const std::string& name : content.folders) {
      pending.push_back({visit.folder + "/" + name, visit.depth + 1});
    }
    if (!content.images.empty()) groups.push_back({visit.folder, std::move(content.images)});
  }
  // By the whole path, which is not the order of a walk: "a b" comes between "a" and "a/b".
  std::ranges::sort(groups, {}, &ImageGroup::folder);
  return groups;
}

std::string image_suffixes() { return list_of(kSuffixes); }

}  // namespace stoker
