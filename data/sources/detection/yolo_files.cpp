#include "data/sources/detection/yolo_files.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "base/system/faults.hpp"
#include "base/text/characters.hpp"
#include "base/text/text.hpp"
#include "data/sources/detection/nearby_files.hpp"
#include "data/sources/detection/yolo_labels.hpp"
#include "data/sources/folder/image_names.hpp"
#include "data/sources/folder/image_tree.hpp"
#include "data/storage/data_file.hpp"

namespace stoker::detection {
namespace {

constexpr std::uint64_t kLargestImageList = std::uint64_t{1} << 30;

YoloFile file_stamped(std::string path, const std::vector<FileStamp>& stamps, std::size_t at) {
  if (stamps.empty()) return {std::move(path)};
  return {std::move(path), stamps[at].size, stamps[at].tag};
}

/// Tells a label file from a README or a list of classes.
bool holds_labels(const std::string& path) {
  try {
    const std::string whole = read_small_text(*open_file(path));
    std::string_view text = trimmed(whole);
    return !text.empty() && is_digit(text.front()) && words_in(take_line(text)).size() >= 5;
  } catch (const BadData&) {
    return false;
  }
}

class YoloLister {
 public:
  YoloLister(Omissions& omissions, const Advance& advance)
      : omissions_(omissions), advance_(advance) {}

  void add_folder(const std::string& root) {
    ImageTree tree(root, [&] { advance_(0); }, omissions_);
    if (is_url(root)) tree.list_ahead(tree.top().folders);
    std::vector<ImageGroup> groups = {{"", tree.top().images, tree.top().stamps}};
    for (const std::string& name : tree.top().folders) {
      std::ranges::move(tree.images_below(name), std::back_inserter(groups));
    }
    for (const ImageGroup& group : groups) {
      const std::string folder = as_folder(root + group.folder);
      whole_folders_.insert({folder, label_folder_for(folder)});
      for (std::size_t at = 0; at < group.names.size(); ++at) {
        pairs_.push_back({file_stamped(folder + group.names[at], group.stamps, at)});
      }
    }
  }

  void add_list(const std::string& path) {
    const std::string whole = read_small_text(*open_file(path), kLargestImageList);
    const std::vector<std::string> starts = {folder_above(path), folder_above(folder_above(path))};
    std::map<std::string, std::string> folders;
    for (std::string_view text = whole; !text.empty(); advance_(0)) {
      std::string_view line = trimmed(take_line(text));
      if (line.size() > 1 && line.starts_with('"') && line.ends_with('"')) {
        line = line.substr(1, line.size() - 2);
      }
      if (line.empty() || line.starts_with('#')) continue;
      if (kind_of_name(last_name(line)) != NameKind::image && !line.starts_with(".\\")) {
        throw BadData(fmt::format("{} is not the name of an image", shown(line)));
      }
      const std::size_t name = line.find_last_of("/\\") + 1;
      std::string& folder = folders[std::string(line.substr(0, name))];
      if (folder.empty()) {
        if (const auto found = find_as_named(std::string(line), starts))
          folder = folder_above(*found);
      }
      const YoloFile* const file = folder.empty() ? nullptr : file_in(folder, line.substr(name));
      if (file != nullptr) {
        pairs_.push_back({*file});
      } else {
        omissions_.note(omission::kMissing,
                        fmt::format("{} lists {}, which is missing", path, line));
      }
    }
  }

  std::vector<YoloPair> finish() {
    std::ranges::sort(pairs_, {}, [](const YoloPair& pair) -> auto& { return pair.image.path; });
    std::vector<YoloPair> pairs;
    for (YoloPair& pair : pairs_) {
      advance_(0);
      const std::string& path = pair.image.path;
      const bool is_again = !pairs.empty() && pairs.back().image.path == path;
      if (is_again && !omissions_.repeats(path + " is named twice")) continue;
      find_labels(pair);
      pairs.push_back(std::move(pair));
    }
    note_unpaired_labels();
    return pairs;
  }

 private:
  using Files = std::map<std::string, YoloFile, std::less<>>;

  /// By name. None if there is no such folder.
  const Files& files_in(const std::string& path) {
    const auto [known, is_new] = folders_.try_emplace(path);
    if (!is_new || !is_folder(path)) return known->second;
    Folder folder;
    blaming("path", path, [&] { folder = list_folder(path, [&] { advance_(0); }); });
    for (std::size_t at = 0; at < folder.entries.size(); ++at) {
      const auto& [name, kind] = folder.entries[at];
      if (kind == FolderEntry::Kind::folder || name.starts_with('.')) continue;
      known->second.emplace(name, file_stamped(path + name, folder.stamps, at));
    }
    return known->second;
  }

  const YoloFile* file_in(const std::string& folder, std::string_view name) {
    const Files& files = files_in(folder);
    const auto found = files.find(name);
    return found == files.end() ? nullptr : &found->second;
  }

  void find_labels(YoloPair& pair) {
    const std::string& image = pair.image.path;
    const std::string beside = folder_above(image);
    const std::string stem = stem_of(last_name(image));
    for (const std::string& folder : {label_folder_for(beside), beside}) {
      for (const char* const suffix : {".txt", ".TXT"}) {
        const YoloFile* const file = file_in(folder, stem + suffix);
        if (file == nullptr) continue;
        pair.labels = *file;
        const std::string& first = images_of_labels_.try_emplace(file->path, image).first->second;
        if (first == image) return;
        omissions_.suspect(suspicion::kPairing,
                           fmt::format("{} and {} would share {}", first, image, file->path));
        return;
      }
    }
  }

  // An image without a label file is a background, so a name that is misspelt shows only here.
  void note_unpaired_labels() {
    std::string example;
    std::uint64_t count = 0;
    for (const std::string& folder : whole_folders_) {
      for (const auto& [name, file] : files_in(folder)) {
        if (suffix_of(name) != ".txt" || images_of_labels_.contains(file.path)) continue;
        advance_(0);
        if (!holds_labels(file.path)) continue;
        if (count++ == 0) example = file.path;
      }
    }
    omissions_.note(omission::kMissing, example + " has no image of the same name", count);
  }

  Omissions& omissions_;
  const Advance& advance_;
  std::vector<YoloPair> pairs_;
  std::map<std::string, Files> folders_;

  /// The folders in which every label file should have an image.
  std::set<std::string> whole_folders_;

  std::map<std::string, std::string> images_of_labels_;
};

}  // namespace

std::vector<YoloPair> list_yolo_files(const YoloLayout& layout, Omissions& omissions,
                                      const Advance& advance) {
  YoloLister lister(omissions, advance);
  for (const std::string& place : layout.places) {
    blaming("path", place,
            [&] { place.ends_with('/') ? lister.add_folder(place) : lister.add_list(place); });
  }
  return lister.finish();
}

}  // namespace stoker::detection
