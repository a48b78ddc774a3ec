#include "data/sources/detection/coco_pictures.hpp"

#include <algorithm>
#include <map>
#include <numeric>
#include <optional>
#include <vector>

#include "base/system/faults.hpp"
#include "base/text/characters.hpp"
#include "base/text/text.hpp"
#include "data/sources/class_names.hpp"
#include "data/sources/detection/nearby_files.hpp"
#include "data/sources/manifest/cell_files.hpp"
#include "data/storage/remote/remote_folders.hpp"

namespace stoker::detection {
namespace {

/// A folder is taken for the root if it has any of this many pictures.
constexpr std::int64_t kPicturesTried = 4;

/// Groups of folders, of which the first that has the pictures counts. Splits often use the same
/// file names, so the folders that are named for this one's split come first.
std::vector<std::vector<std::string>> likely_roots(const std::string& json) {
  const std::string here = folder_above(json);
  const std::string above = folder_above(here);
  const std::string file = last_name(json);
  const std::string stem = file.substr(0, file.find('.'));
  std::vector<std::string> for_split;
  for (const std::string& split : std::set{stem, stem.substr(stem.find_last_of("_-") + 1),
                                           stem.substr(0, stem.find_first_of("_-"))}) {
    if (split.empty()) continue;
    for (const std::string& folder : {here, above}) {
      for_split.insert(for_split.end(), {folder + split + "/", folder + "images/" + split + "/",
                                         folder + split + "/images/"});
    }
  }
  return {for_split, {here, here + "images/", here + "data/"}, {above, above + "images/"}};
}

std::vector<std::string> absent_among(const std::string& root, const Index& index,
                                      const std::vector<std::size_t>& samples,
                                      const Advance& advance) {
  constexpr std::size_t kNamesForRequest = 16;
  std::vector<std::string> keys;
  std::map<std::string, std::size_t> bucket_folders;
  for (const std::size_t sample : samples) {
    const std::string& key = keys.emplace_back(index.key(static_cast<std::int64_t>(sample)));
    if (const std::string path = file_path(root, key); is_url(path)) {
      ++bucket_folders[folder_above(path)];
    }
    if (keys.size() % 4096 == 0) advance(0);
  }
  for (const auto& [folder, count] : bucket_folders) {
    remember_remote_folder(folder, count / kNamesForRequest);
  }
  const std::size_t runs = (keys.size() + 63) / 64;
  in_parallel(runs, advance, [&](std::size_t run, const Advance& working) {
    for (std::size_t at = run; at < keys.size(); at += runs) {
      working(0);
      const std::string path = file_path(root, keys[at]);
      try {
        if (kind_of(path) == FolderEntry::Kind::file) keys[at].clear();
      } catch (const IoFault&) {
        rethrow_naming(path);
      }
    }
  });
  std::erase(keys, "");
  return keys;
}

bool has_pictures(const PicturePlace& place, const Index& index, const Advance& advance) {
  advance(0);
  const std::int64_t tried = std::min(kPicturesTried, index.size());
  for (std::int64_t at = 0; at < tried; ++at) {
    const std::string name = index.key(at * index.size() / tried).substr(place.dropped.size());
    if (is_file(file_path(place.root, name))) return true;
  }
  return false;
}

std::optional<PicturePlace> look_near(const std::string& json, const std::string& dropped,
                                      const Index& index, const Advance& advance) {
  for (const std::vector<std::string>& folders : likely_roots(normal_path(json))) {
    std::string root;
    for (const std::string& folder : folders) {
      if (!has_pictures({folder, dropped}, index, advance)) continue;
      if (root.empty()) root = folder;
      if (real_path(folder) == real_path(root)) continue;
      throw BadData(
          fmt::format("both {} and {} have its images (name one in source.root)", root, folder));
    }
    if (!root.empty()) return PicturePlace{root, dropped};
  }
  return std::nullopt;
}

/// Dropping only this cannot give two pictures one name.
std::string folder_of_all_keys(const Index& index, const Advance& advance) {
  std::string common = index.key(0);
  for (std::int64_t sample = 1; sample < index.size() && !common.empty(); ++sample) {
    const std::string key = index.key(sample);
    common.erase(std::ranges::mismatch(common, key).in1, common.end());
    if (sample % 4096 == 0) advance(0);
  }
  return common.substr(0, common.rfind('/') + 1);
}

}  // namespace

PicturePlace find_pictures(const Coco& spec, const Index& index, const Advance& advance) {
  const std::string first = index.key(0);
  const std::string json = spec.path.string();
  const bool is_given = spec.root || file_path("/", first) == first;
  PicturePlace given{spec.root ? as_folder(spec.root->string()) : ""};
  if (is_given && has_pictures(given, index, advance)) return given;
  if (const auto found = is_given ? std::nullopt : look_near(json, "", index, advance)) {
    return *found;
  }
  // Label Studio writes where its server kept the pictures, and not where the export has them.
  const std::string common = folder_of_all_keys(index, advance);
  if (spec.root && has_pictures({given.root, common}, index, advance)) return {given.root, common};
  // Without the name of their split, the keys might lead to another split's pictures.
  if (!spec.root && !common.empty() && split_named(common) == SplitName::none) {
    if (const auto found = look_near(json, common, index, advance)) return *found;
  }
  if (is_given) return given;
  throw BadData(fmt::format(
      "its images, such as {}, are not in the usual places near it (name their folder in "
      "source.root)",
      shown(first)));
}

std::set<std::string, std::less<>> find_missing_pictures(const std::string& root,
                                                         const Index& index, bool checks_all,
                                                         const Advance& advance) {
  const std::size_t count = to_size(index.size());
  if (!checks_all && absent_among(root, index, rows_to_check(count), advance).empty()) return {};
  std::vector<std::size_t> all(count);
  std::iota(all.begin(), all.end(), 0);
  const std::vector<std::string> absent = absent_among(root, index, all, advance);
  return {absent.begin(), absent.end()};
}

}  // namespace stoker::detection
