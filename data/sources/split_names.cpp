// Recognises the training, validation and test splits of a dataset by their names.

#include "data/sources/class_names.hpp"

#include <fmt/core.h>

#include <map>

#include "base/system/faults.hpp"
#include "base/text/characters.hpp"
#include "data/storage/storage.hpp"

namespace stoker {
namespace {

namespace fs = std::filesystem;

/// How far above the data a split's name is looked for, as in "val/images".
constexpr int kSplitDepth = 2;

SplitName split_of_word(std::string_view word) {
  if (word.ends_with("set")) word.remove_suffix(3);
  if (word == "train" || word == "training") return SplitName::train;
  if (word == "test" || word == "testing") return SplitName::test;
  for (const char* name : {"val", "valid", "validation", "dev", "eval", "evaluation"}) {
    if (word == name) return SplitName::validation;
  }
  return SplitName::none;
}

/// If `path` is in a validation or test split, returns the matching paths in training splits.
std::vector<fs::path> training_counterparts(const fs::path& path,
                                            const std::function<void()>& alive) {
  std::vector<fs::path> found;
  fs::path split = path;
  for (int depth = 0; depth < kSplitDepth; ++depth, split = split.parent_path()) {
    const SplitName name = split_named(split.filename().string());
    if (name == SplitName::train) break;
    if (name == SplitName::none) continue;
    for (const FolderEntry& sibling : list_folder(split.parent_path(), alive).entries) {
      if (split_named(sibling.name) != SplitName::train) continue;
      fs::path& counterpart = found.emplace_back(split.parent_path() / sibling.name);
      // Archives often unpack to a folder in a folder of the same name.
      const fs::path own = path.filename();
      if (depth > 0) counterpart /= own == split.filename() ? fs::path(sibling.name) : own;
    }
  }
  return found;
}

}  // namespace

SplitName split_named(std::string_view name) {
  const auto is_lower = [](char c) { return c >= 'a' && c <= 'z'; };
  const std::string lower = lower_case(name);
  for (std::size_t begin = 0, end = 0; begin < name.size(); begin = std::max(end, begin + 1)) {
    for (end = begin; end < name.size() && is_lower(lower[end]); ++end) {
      if (end > begin && is_lower(name[end - 1]) && !is_lower(name[end])) break;
    }
    const SplitName split = split_of_word(std::string_view(lower).substr(begin, end - begin));
    if (split != SplitName::none) return split;
  }
  return SplitName::none;
}

std::optional<std::string> compare_labels(std::string_view training, const ClassNames& trained,
                                          const ClassNames& classes) {
  std::map<std::string_view, std::size_t> labels;
  for (const std::string& name : trained) labels.emplace(name, labels.size());
  std::size_t shared = 0;
  std::size_t shifted = 0;
  std::string example;
  for (std::size_t label = 0; label < classes.size(); ++label) {
    const auto there = labels.find(classes[label]);
    if (there == labels.end()) continue;
    ++shared;
    if (there->second == label || shifted++ > 0) continue;
    example = fmt::format("\"{}\" is {} here and {} there", there->first, label, there->second);
  }
  if (shared == 0) return std::nullopt;
  if (shifted == 0) return "";
  return fmt::format(
      "{} has other classes, so {} of the labels differ: {} (give both the same list in "
      "source.classes)",
      training, shifted, example);
}

std::string compare_with_training(const fs::path& path, const ClassNames& classes,
                                  const std::function<ClassNames(const fs::path&)>& classes_at,
                                  const std::function<void()>& alive) {
  std::vector<fs::path> counterparts;
  try {
    counterparts = training_counterparts(normal_path(path.native()), alive);
  } catch (const IoFault&) {
    return {};  // The folder above the data need not be readable.
  }
  std::string mismatch;
  for (const fs::path& training : counterparts) {
    const auto compared = compare_labels(training.string(), classes_at(training), classes);
    // If there are several training splits, it is enough that one agrees.
    if (compared == "") return {};
    if (compared) mismatch = *compared;
  }
  return mismatch;
}

}  // namespace stoker
