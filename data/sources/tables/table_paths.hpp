#pragma once

// Finds the files of a table, and what the folders that hold them say about it.

#include <map>
#include <string>
#include <vector>

#include "data/sources/tables/features.hpp"
#include "data/sources/tables/table_spec.hpp"
#include "data/storage/omissions.hpp"

namespace stoker {

/// The classes that a README.md or a dataset_info.json names.
struct DescribedClasses {
  std::string path;
  ClassLabels labels;
};

struct TablePaths {
  /// The user's paths, with each folder replaced by its files.
  Paths files;

  /// For a file that was found in a folder, the folders on the way to it that are named like
  /// "year=2024", each as its name and its value.
  using Partitions = std::vector<std::pair<std::string, std::string>>;
  std::map<std::string, Partitions> partitions;

  std::vector<DescribedClasses> described;
};

/// Throws PipelineError.
TablePaths find_table_paths(const TableSpec& spec, const std::function<void()>& alive,
                            Omissions& omissions);

}  // namespace stoker
