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
#include "stoker/errors.hpp"

namespace stoker {
namespace {

enum class SplitName : std::uint8_t { none, train, validation, test };

/// By any word of the name, as in "seg_train" or "val2017".
SplitName split_named(std::string_view name) {
  const std::string lower = lower_case(name);
  for (std::string_view rest = lower; !rest.empty();) {
    const std::string_view word =
        rest.substr(0, rest.find_first_not_of("abcdefghijklmnopqrstuvwxyz"));
    if (word == "train" || word == "training") return SplitName::train;
    if (word == "val" || word == "valid" || word == "validation") return SplitName::validation;
    if (word == "test" || word == "testing") return SplitName::test;
    rest.remove_prefix(std::min(rest.size(), word.size() + 1));
  }
  return SplitName::none;
}

/// A train is also a vehicle, so one such name among other classes proves nothing.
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
  } catch (const IoFault&) {  // NOLINT(bugprone-empty-catch): it is not the data that was asked for
  }
  return names;
}

/// A model that is trained on "train" is judged by the labels of "val" beside it.
void require_labels_of_training(const std::vector<std::string>& classes, const std::string& root,
                                const std::function<void()>& alive) {
  const auto own = std::filesystem::absolute(root).lexically_normal().parent_path();
  const SplitName split = split_named(own.filename().string());
  if (split == SplitName::none || split == SplitName::train) return;
  std::string mismatch;
  for (const std::string& sibling : folders_in(own.parent_path(), alive)) {
    if (split_named(sibling) != SplitName::train) continue;
    const std::string path = own.parent_path() / sibling;
    const std::vector<std::string> trained = folders_in(path, alive);
    std::size_t shared = 0;
    std::size_t shifted = 0;
    std::string example;
    for (std::size_t label = 0; label < classes.size(); ++label) {
      const auto there = std::ranges::lower_bound(trained, classes[label]);
      if (there == trained.end() || *there != classes[label]) continue;
      ++shared;
      if (to_size(there - trained.begin()) == label || shifted++ > 0) continue;
      example =
          fmt::format("\"{}\" is {} here and {} there", *there, label, there - trained.begin());
    }
    // Of several training folders, the one that agrees is the one that goes with this.
    if (shared > 0 && shifted == 0) return;
    if (shifted == 0) continue;
    mismatch = fmt::format("{} and {} have other class folders, so {} of the labels differ: {}",
                           root, path, shifted, example);
  }
  if (mismatch.empty()) return;
  throw PipelineError(
      fmt::format("source.path: {} (give both the same list in source.classes)", mismatch));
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
  if (const auto pair = find_lookalikes(classes)) {
    throw PipelineError(fmt::format(
        R"(source.path: the folders "{}" and "{}" in {} look alike, but would be two classes )"
        "(join them, or if that is meant, list the classes in source.classes)",
        classes[pair->first], classes[pair->second], root));
  }
  require_labels_of_training(classes, root, alive);
}

}  // namespace stoker
