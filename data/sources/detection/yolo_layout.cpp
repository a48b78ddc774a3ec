#include "data/sources/detection/yolo_layout.hpp"

#include <algorithm>
#include <filesystem>
#include <map>

#include "base/system/faults.hpp"
#include "base/text/characters.hpp"
#include "base/text/text.hpp"
#include "data/sources/class_names.hpp"
#include "data/sources/detection/nearby_files.hpp"
#include "data/sources/detection/yolo_labels.hpp"
#include "data/sources/detection/yolo_settings.hpp"
#include "data/sources/folder/image_names.hpp"
#include "data/storage/data_file.hpp"

namespace stoker::detection {
namespace {

constexpr std::uint64_t kLargestYaml = 1 << 20;

using Splits = std::map<std::string, std::vector<std::string>>;

bool is_yaml(std::string_view name) {
  return suffix_of(name) == ".yaml" || suffix_of(name) == ".yml";
}

bool is_images_folder(std::string_view name) {
  return lower_case(name) == "images" || name == "JPEGImages";
}

bool is_list_of_classes(std::string_view name) {
  return lower_case(name) == "classes.txt" || suffix_of(name) == ".names" ||
         name == "_darknet.labels";
}

std::vector<std::string> classes_listed_in(std::string_view text) {
  std::vector<std::string> names;
  while (!text.empty()) names.emplace_back(trimmed(take_line(text)));
  while (!names.empty() && names.back().empty()) names.pop_back();
  const auto blank = std::ranges::find(names, "");
  if (blank == names.end()) return names;
  throw BadData(fmt::format(
      "line {} is blank, which some tools count as a class and others skip (delete the line, or "
      "write N/A on it to keep the numbers of the classes below)",
      blank - names.begin() + 1));
}

/// "val" also finds "valid" and "val2017", if only one of those is there.
const Splits::value_type& choose_split(const Splits& splits,
                                       const std::optional<std::string>& wanted) {
  if (!wanted && splits.size() == 1) return *splits.begin();
  if (const auto exact = splits.find(wanted.value_or("")); exact != splits.end()) return *exact;
  const auto is_alike = [&](const Splits::value_type& split) {
    return wanted && split_named(split.first) == split_named(*wanted);
  };
  if (std::ranges::count_if(splits, is_alike) == 1) return *std::ranges::find_if(splits, is_alike);
  std::vector<std::string_view> names;
  for (const auto& [name, places] : splits) names.emplace_back(name);
  throw BadData(fmt::format("it has the split{} {}{} (name one in source.split)",
                            names.size() == 1 ? "" : "s", list_of(names, "and"),
                            wanted ? ", but not " + shown(*wanted) : ""));
}

/// Roboflow writes "../train/images" for the folder "train/images" beside the file. It does so for
/// a split that the dataset lacks too, so one split that is there speaks for the others.
std::string without_roboflow_dots(const std::string& name, const Splits& splits,
                                  const std::string& folder) {
  const auto is_inside = [&](const std::string& each) {
    return each.starts_with("../") && is_folder(folder + each.substr(3));
  };
  if (!name.starts_with("../")) return name;
  std::string rest = name.substr(3);
  if (is_inside(name)) return rest;
  const bool is_lacking = split_named(rest.substr(0, rest.find('/'))) != SplitName::none &&
                          std::ranges::any_of(splits, [&](const Splits::value_type& split) {
                            return std::ranges::any_of(split.second, is_inside);
                          });
  return is_lacking ? rest : name;
}

class LayoutFinder {
 public:
  LayoutFinder(const Yolo& spec, const Advance& advance) : spec_(spec), advance_(advance) {}

  YoloLayout find() {
    const std::string path = normal_path(spec_.path.string());
    const auto kind = kind_of(path);
    if (!kind) throw BadData("there is no such file or folder");
    if (kind == FolderEntry::Kind::folder) {
      read_folder(as_folder(path));
    } else if (is_yaml(path)) {
      if (!read_settings(path) || settings_.splits.empty()) {
        throw BadData(R"(it lacks "names", or a split such as "train")");
      }
      take_splits_of_settings(folder_above(path));
    } else {
      take_whole(path);
      look_for_settings(folder_above(path));
    }
    layout_.keypoint_shape = settings_.keypoint_shape;
    layout_.mirrored_points = settings_.mirrored_points;
    layout_.classes = settings_.classes;
    if (!has_settings_) look_for_classes();
    for (std::string& name : layout_.classes) name = printable(name);
    return std::move(layout_);
  }

 private:
  /// None if the folder cannot be listed, which those around a dataset need not be.
  std::vector<std::string> names_in(const std::string& folder, FolderEntry::Kind kind) {
    auto [listed, is_new] = listed_.try_emplace(folder);
    try {
      if (is_new) listed->second = list_folder(folder, [&] { advance_(0); }).entries;
    } catch (const LastingFault&) {  // NOLINT(bugprone-empty-catch)
    }
    std::vector<std::string> names;
    for (const FolderEntry& entry : listed->second) {
      if (entry.kind == kind && !entry.name.starts_with('.')) names.push_back(entry.name);
    }
    return names;
  }

  /// A folder and those above it, for as long as their names show them to be inside one dataset.
  static std::vector<std::string> up_to_top(std::string folder) {
    std::vector<std::string> folders = {folder};
    for (; folders.size() < 3; folders.push_back(folder = folder_above(folder))) {
      const std::string name = last_name(folder);
      if (!is_images_folder(name) && split_named(name) == SplitName::none) break;
    }
    return folders;
  }

  bool read_settings(const std::string& file) {
    std::optional<YoloSettings> found;
    blaming("path", file,
            [&] { found = YoloSettings::read(read_small_text(*open_file(file), kLargestYaml)); });
    if (found) settings_ = std::move(*found);
    has_settings_ = has_settings_ || found;
    return found.has_value();
  }

  /// Returns the folder that has them, or an empty string.
  std::string look_for_settings(const std::string& start) {
    for (const std::string& folder : up_to_top(start)) {
      std::vector<std::string> files = names_in(folder, FolderEntry::Kind::file);
      std::erase_if(files, [](const std::string& name) { return !is_yaml(name); });
      const auto usual = std::ranges::find(files, "data", stem_of);
      if (usual != files.end() && read_settings(folder + *usual)) return folder;
      std::erase_if(files, [&](const std::string& name) { return !read_settings(folder + name); });
      if (files.size() == 1) return folder;
      if (files.empty()) continue;
      throw BadData(fmt::format("both {} and {} in {} describe a dataset (name one as source.path)",
                                files[0], files[1], folder));
    }
    return "";
  }

  void take_splits_of_settings(const std::string& folder) {
    std::vector<std::string> starts = {folder};
    if (!settings_.path.empty()) {
      const auto named = find_as_named(settings_.path, {folder, folder_above(folder)});
      if (named) starts.insert(starts.begin(), as_folder(*named));
    }
    const auto& [split, names] = choose_split(settings_.splits, spec_.split);
    for (const std::string& written : names) {
      const std::string name = without_roboflow_dots(written, settings_.splits, folder);
      const auto place = find_as_named(name, starts);
      if (!place) {
        throw BadData(fmt::format("its split {} is {}, which is not in {}", shown(split),
                                  shown(name), starts.front()));
      }
      layout_.places.push_back(is_folder(*place) ? as_folder(*place) : *place);
    }
    const auto is_own = [&](const std::string& place) { return place.starts_with(folder); };
    if (std::ranges::any_of(layout_.places, is_own)) return;
    for (const std::string& place : layout_.places) require_no_copy_in(folder, place);
  }

  /// The settings in a copy of a dataset still lead to the original.
  void require_no_copy_in(const std::string& folder, const std::string& place) {
    const std::string name = last_name(place);
    for (const std::string& own :
         {folder + name, folder + last_name(folder_above(place)) + "/" + name}) {
      const bool is_alike =
          place.ends_with('/') ? is_folder(own) && share_an_image(own + "/", place) : is_file(own);
      std::error_code error;
      if (!is_alike || std::filesystem::equivalent(own, place, error)) continue;
      throw BadData(fmt::format(
          "its settings lead to {}, and it has {} of its own (correct the paths in its YAML file, "
          "or name one of the two as source.path)",
          place, own));
    }
  }

  bool share_an_image(const std::string& one, const std::string& other) {
    std::vector<std::string> names = names_in(one, FolderEntry::Kind::file);
    std::ranges::sort(names);
    return std::ranges::any_of(names_in(other, FolderEntry::Kind::file), [&](const auto& name) {
      return is_image_name(name) && std::ranges::binary_search(names, name);
    });
  }

  /// The folder `images` in this one, or else this one.
  std::string images_in(const std::string& folder) {
    const std::vector<std::string> names = names_in(folder, FolderEntry::Kind::folder);
    const auto found = std::ranges::find_if(names, is_images_folder);
    return found == names.end() ? folder : folder + *found + "/";
  }

  void read_folder(const std::string& folder) {
    if (look_for_settings(folder) == folder && !settings_.splits.empty()) {
      take_splits_of_settings(folder);
      return;
    }
    const std::string images = images_in(folder);
    Splits splits;
    for (const std::string& parent : {images, folder}) {
      for (const std::string& name : names_in(parent, FolderEntry::Kind::folder)) {
        if (split_named(name) != SplitName::none) splits[name] = {parent + name + "/"};
      }
      if (!splits.empty()) break;
    }
    if (!splits.empty()) {
      if (!spec_.split && splits.size() == 1)
        require_no_other_images(images, splits.begin()->first);
      layout_.places = {images_in(choose_split(splits, spec_.split).second.front())};
      return;
    }
    // Darknet keeps all the images together, and lists those of each split.
    for (const std::string& name : names_in(folder, FolderEntry::Kind::file)) {
      const std::string stem = stem_of(name);
      if (suffix_of(name) == ".txt" && split_named(stem) != SplitName::none &&
          lists_images(folder + name)) {
        splits[stem] = {folder + name};
      }
    }
    if (splits.empty()) {
      take_whole(images);
    } else {
      layout_.places = choose_split(splits, spec_.split).second;
    }
  }

  void require_no_other_images(const std::string& folder, const std::string& split) {
    const bool has_others =
        std::ranges::any_of(names_in(folder, FolderEntry::Kind::file), is_image_name) ||
        (is_images_folder(last_name(folder)) &&
         names_in(folder, FolderEntry::Kind::folder).size() > 1);
    if (!has_others) return;
    throw BadData(fmt::format(
        "it has the split {}, and {} has more than that (to read only the split, set source.split)",
        shown(split), folder));
  }

  /// Tells "train.txt" from the labels of a picture of a train.
  static bool lists_images(const std::string& path) {
    const std::string whole = read_small_text(*open_file(path), kLargestImageList);
    std::string_view text = trimmed(whole);
    return is_image_name(take_line(text));
  }

  void take_whole(const std::string& place) {
    if (spec_.split) throw BadData("it has no splits, and source.split names one");
    layout_.places = {place};
  }

  void look_for_classes() {
    const std::string& first = layout_.places.front();
    const std::string images = first.ends_with('/') ? first : folder_above(first);
    std::vector<std::string> folders = up_to_top(images);
    for (const std::string& folder : up_to_top(images)) folders.push_back(label_folder_for(folder));
    for (const std::string& folder : folders) {
      const std::vector<std::string> files = names_in(folder, FolderEntry::Kind::file);
      const auto name = std::ranges::find_if(files, is_list_of_classes);
      if (name == files.end()) continue;
      blaming("path", folder + *name, [&] {
        layout_.classes = classes_listed_in(read_small_text(*open_file(folder + *name)));
      });
      return;
    }
  }

  const Yolo& spec_;
  const Advance& advance_;
  std::map<std::string, std::vector<FolderEntry>> listed_;
  YoloSettings settings_;
  bool has_settings_ = false;
  YoloLayout layout_;
};

}  // namespace

YoloLayout YoloLayout::find(const Yolo& spec, const Advance& advance) {
  return LayoutFinder(spec, advance).find();
}

std::optional<std::string> find_as_named(std::string name,
                                         const std::vector<std::string>& folders) {
  constexpr int kMostDropped = 16;
  std::ranges::replace(name, '\\', '/');
  // A dataset in a bucket never means a file of this machine.
  const bool is_whole = is_url(name) || (name.starts_with('/') && !is_url(folders.front()));
  if (is_whole && kind_if_allowed(name)) return normal_path(name);
  std::string_view rest = name;
  for (int dropped = 0; dropped < kMostDropped && !rest.empty(); ++dropped) {
    for (const std::string& folder : folders) {
      std::string path = normal_path(folder + std::string(rest));
      if (!rest.starts_with('/') && kind_if_allowed(path)) return path;
    }
    // Without the name of its split, a path might lead to another split's images.
    const std::size_t slash = rest.find('/');
    if (slash == kNotFound) break;
    const bool loses_split = split_named(rest.substr(0, slash)) != SplitName::none &&
                             split_named(rest.substr(slash)) == SplitName::none;
    if (loses_split) break;
    rest.remove_prefix(slash + 1);
  }
  return std::nullopt;
}

bool is_image_name(std::string_view path) {
  return kind_of_name(trimmed(path.substr(path.find_last_of("/\\") + 1))) == NameKind::image;
}

std::string label_folder_for(const std::string& images) {
  std::string below;
  for (std::string folder = images; folder_above(folder) != folder; folder = folder_above(folder)) {
    const std::string name = last_name(folder);
    if (is_images_folder(name)) {
      return folder_above(folder) + (name == "Images" ? "Labels/" : "labels/") + below;
    }
    below.insert(0, name + "/");
  }
  return images;
}

}  // namespace stoker::detection
