#include "data/sources/folder/class_folders.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <iterator>
#include <set>

#include "base/system/faults.hpp"
#include "base/text/characters.hpp"
#include "data/sources/class_names.hpp"
#include "data/sources/folder/image_names.hpp"
#include "data/sources/split_names.hpp"
#include "stoker/errors.hpp"

namespace stoker {
namespace {

/// Refuses folders that look like splits. One "train" among other classes may be the vehicle.
void require_no_splits(const std::vector<std::string>& classes, const std::string& root) {
  std::vector<std::string> splits;
  std::set<SplitName> kinds;
  for (const std::string& name : classes) {
    if (split_named(name) == SplitName::none) continue;
    splits.push_back(name);
    kinds.insert(split_named(name));
  }
  const bool is_lone_split = classes.size() == 1 && splits.size() == 1;
  if (!is_lone_split && (kinds.size() < 2 || 2 * splits.size() < classes.size())) return;
  throw PipelineError(fmt::format(
      "source.path: {} of the {} folders in {} {} named like a split, such as \"{}\" (name one of "
      "them as the path, or if they are classes, list them in source.classes)",
      splits.size(), classes.size(), root, splits.size() == 1 ? "is" : "are", splits.front()));
}

std::vector<std::string> folders_in(const std::string& path, const std::function<void()>& alive) {
  std::vector<std::string> names;
  try {
    for (auto& [name, kind] : list_folder(path, alive).entries) {
      if (kind == FolderEntry::Kind::folder && kind_of_name(name) != NameKind::junk) {
        names.push_back(std::move(name));
      }
    }
  } catch (const IoFault&) {  // NOLINT(bugprone-empty-catch): only the checks need this folder
  }
  return names;
}

}  // namespace

std::vector<std::string> classes_found_in(const ImageTree::Content& top) {
  std::vector<std::string> classes;
  std::ranges::merge(top.folders, top.broken_links, std::back_inserter(classes));
  return classes;
}

void require_plausible_classes(const std::vector<std::string>& classes, const std::string& root,
                               const std::function<void()>& alive) {
  require_no_splits(classes, root);
  if (classes.size() == 1) {
    const std::string wrapper = root + classes.front();
    require_no_splits(folders_in(wrapper, alive), wrapper);
  }
  if (const Lookalikes alike = find_lookalikes(classes); alike.pairs > 0) {
    throw PipelineError(fmt::format(
        R"(source.path: the folders "{}" and "{}" in {} look alike, but would be two classes )"
        "({} in all; join them, or if that is meant, list the classes in source.classes)",
        classes[alike.first], classes[alike.second], root, alike.count_in_words()));
  }
  const std::string mismatch = compare_with_training(
      std::filesystem::path(root).parent_path(), classes,
      [&](const std::filesystem::path& training) { return folders_in(training, alive); }, alive);
  if (!mismatch.empty()) throw PipelineError(fmt::format("source.path: {}: {}", root, mismatch));
}

}  // namespace stoker
