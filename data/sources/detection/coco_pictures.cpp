#include "data/sources/detection/coco_pictures.hpp"

#include <algorithm>
#include <map>
#include <numeric>
#include <vector>

#include "base/system/faults.hpp"
#include "base/text/characters.hpp"
#include "base/text/text.hpp"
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

}  // namespace

std::string find_picture_root(const std::string& json, const Index& index, const Advance& advance) {
  const std::string first = index.key(0);
  if (file_path("/", first) == first) return "";
  const std::int64_t tried = std::min(kPicturesTried, index.size());
  const auto has_pictures = [&](const std::string& folder) {
    advance(0);
    for (std::int64_t at = 0; at < tried; ++at) {
      if (is_file(file_path(folder, index.key(at * index.size() / tried)))) return true;
    }
    return false;
  };
  for (const std::vector<std::string>& folders : likely_roots(normal_path(json))) {
    std::string root;
    for (const std::string& folder : folders) {
      if (!has_pictures(folder)) continue;
      if (root.empty()) root = folder;
      if (real_path(folder) == real_path(root)) continue;
      throw BadData(
          fmt::format("both {} and {} have its images (name one in source.root)", root, folder));
    }
    if (!root.empty()) return root;
  }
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
