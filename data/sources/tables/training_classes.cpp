#include "data/sources/tables/training_classes.hpp"

#include <map>

#include "base/system/faults.hpp"
#include "base/text/json.hpp"
#include "data/sources/tables/table_index.hpp"

namespace stoker {

void require_labels_of_training(const TableSpec& spec, const ClassNames& classes,
                                const Limits& limits, const Listings& listings,
                                const std::function<void()>& alive) {
  // Gives none for a table that cannot be read.
  const auto classes_in = [&](const Paths& paths, const std::optional<std::string>& split) {
    const TableSpec other{{.path = paths,
                           .split = split,
                           .config = spec.config,
                           .labels = {spec.label_column()},
                           .leave_out = spec.leave_out,
                           .accept = spec.accept},
                          spec.format};
    try {
      const auto index = table_index::list(other, {other.labels}, limits, listings, alive);
      return Index(index).catalog().classes;
    } catch (const ListingFault&) {
      throw;
    } catch (const PipelineError&) {
      return ClassNames();
    }
  };

  // The shards of a training split are compared as one, since any of them may lack a class.
  std::map<std::filesystem::path, ClassNames> of_shards;
  const auto classes_at = [&](const std::filesystem::path& training) {
    const std::filesystem::path folder = training.parent_path();
    if (of_shards.contains(folder)) return of_shards[folder];
    if (kind_of(training) == FolderEntry::Kind::folder) return classes_in(training, std::nullopt);
    const bool is_named = split_named(training.filename().string()) == SplitName::train;
    ClassNames found = classes_in(folder, is_named ? "train" : std::optional<std::string>());
    if (found.empty()) return classes_in(training, std::nullopt);
    return of_shards[folder] = std::move(found);
  };

  const std::filesystem::path path = spec.path.values.front();
  std::string mismatch;
  blaming("path", path, [&] {
    if (!spec.split) {
      mismatch = compare_with_training(path.has_filename() ? path : path.parent_path(), classes,
                                       classes_at, alive);
    } else if (*spec.split != "train") {
      mismatch = compare_labels(R"(the split "train")", classes_in(spec.path, "train"), classes)
                     .value_or("");
    }
  });
  if (!mismatch.empty()) refuse("source.path", path.string() + ": " + mismatch);
}

}  // namespace stoker
