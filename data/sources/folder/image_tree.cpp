#include "data/sources/folder/image_tree.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/text/characters.hpp"
#include "data/sources/folder/image_names.hpp"
#include "data/storage/data_file.hpp"

namespace stoker {
namespace {

/// Only a few files of each unknown suffix are opened. Opening all would double a listing's time.
constexpr int kMostSniffed = 16;
constexpr std::size_t kMostSniffedSuffixes = 64;

Folder list_blaming(const std::string& path, const std::function<void()>& alive) {
  Folder folder;
  blaming("path", path.size() > 1 ? path.substr(0, path.size() - 1) : path,
          [&] { folder = list_folder(path, alive); });
  return folder;
}

}  // namespace

ImageTree::ImageTree(std::string root, std::function<void()> alive, Omissions& omissions)
    : root_(std::move(root)),
      alive_(std::move(alive)),
      omissions_(omissions),
      top_(classify(list(root_), root_)) {}

Folder ImageTree::list(const std::string& path) {
  if (auto known = listed_ahead_.extract(path)) return std::move(known.mapped());
  return list_blaming(path, alive_);
}

void ImageTree::list_ahead(std::span<const std::string> folders) {
  std::vector<std::string> level;
  for (const std::string& name : folders) {
    if (std::ranges::binary_search(top_.folders, name)) level.push_back(root_ + name + "/");
  }
  while (!level.empty()) {
    const std::vector<std::string> paths = std::exchange(level, {});
    std::vector<Folder> listed(paths.size());
    in_parallel(
        paths.size(), [&](std::uint64_t /*bytes*/) { alive_(); },
        [&](std::size_t i, const Advance& advance) {
          listed[i] = list_blaming(paths[i], [&] { advance(0); });
        });
    for (std::size_t i = 0; i < paths.size(); ++i) {
      for (const auto& [name, kind] : listed[i].entries) {
        if (kind != FolderEntry::Kind::folder || kind_of_name(name) == NameKind::junk) continue;
        level.push_back(paths[i] + name + "/");
      }
      listed_ahead_.emplace(paths[i], std::move(listed[i]));
    }
  }
}

ImageTree::Content ImageTree::classify(Folder folder, const std::string& path) {
  using Kind = FolderEntry::Kind;
  Content content{folder.identity};
  for (std::size_t entry = 0; entry < folder.entries.size(); ++entry) {
    auto& [name, kind] = folder.entries[entry];
    const NameKind named = kind_of_name(name);
    if (named == NameKind::junk) continue;
    if (kind == Kind::folder) {
      content.folders.push_back(std::move(name));
    } else if (named == NameKind::other_image) {
      omissions_.note(suffix_of(name), path + name + " is in a format that cannot be read");
    } else if (named == NameKind::archive) {
      content.archives.push_back(std::move(name));
    } else if (named == NameKind::unknown) {
      if (kind == Kind::file) note_unknown(path, name);
      if (kind == Kind::broken_link) content.broken_links.push_back(std::move(name));
    } else if (named == NameKind::image) {
      const std::string suffix = suffix_of(name);
      if (omissions_.allows(suffix)) {
        omissions_.note(suffix, path + name);
      } else if (kind == Kind::broken_link) {
        // If the link leads out of the daemon's roots, this throws an error that says so.
        blaming("path", path + name, [&] { kind_of(path + name); });
        omissions_.note(omission::kLinks, path + name + " is a link to nowhere");
      } else if (kind == Kind::special) {
        omissions_.note(omission::kUnreadable, path + name + " is not a regular file");
      } else {
        content.images.push_back(std::move(name));
        if (!folder.stamps.empty()) content.stamps.push_back(folder.stamps[entry]);
      }
    }
  }
  return content;
}

void ImageTree::note_unknown(const std::string& path, const std::string& name) {
  std::string suffix = suffix_of(name);
  if (sniffed_.size() >= kMostSniffedSuffixes && !sniffed_.contains(suffix)) suffix.clear();
  Sniffed& sniffed = sniffed_[suffix];
  if (!sniffed.has_pictures && sniffed.files++ < kMostSniffed) {
    blaming("path", path + name, [&] { sniffed.has_pictures = begins_as_picture(path + name); });
  }
  if (!sniffed.has_pictures) return;
  omissions_.note(omission::kUnlisted,
                  path + name + " is a picture, but its name has no picture's suffix");
}

std::vector<ImageGroup> ImageTree::images_below(const std::string& folder) {
  struct Visit {
    std::string folder;
    std::size_t depth;
  };
  std::vector<Visit> pending{{folder, 1}};
  std::vector<FileIdentity> ancestors{top_.identity};
  std::vector<ImageGroup> groups;
  while (!pending.empty()) {
    const Visit visit = std::move(pending.back());
    pending.pop_back();
    ancestors.resize(visit.depth);
    const std::string path = root_ + visit.folder;
    Folder listed = list(path + "/");
    // Skip a link to an ancestor, which would be a cycle.
    if (std::ranges::count(ancestors, listed.identity) > 0) continue;
    const auto [first, is_new] = visited_.try_emplace(listed.identity, path);
    if (!is_new && !omissions_.repeats(path + " is the same folder as " + first->second)) continue;

    Content content = classify(std::move(listed), path + "/");
    ancestors.push_back(content.identity);
    for (const std::string& name : content.broken_links) {
      omissions_.note(omission::kLinks, fmt::format("{}/{} is a link to nowhere", path, name));
    }
    for (const std::string& name : content.archives) {
      omissions_.note(omission::kLooseFiles, fmt::format("{}/{} is not unpacked", path, name));
    }
    for (const std::string& name : content.folders) {
      pending.push_back({visit.folder + "/" + name, visit.depth + 1});
    }
    if (content.images.empty()) continue;
    groups.push_back({visit.folder, std::move(content.images), std::move(content.stamps)});
  }
  // Sort by whole path. The walk's order differs: "a b" must come between "a" and "a/b".
  std::ranges::sort(groups, {}, &ImageGroup::folder);
  return groups;
}

}  // namespace stoker
