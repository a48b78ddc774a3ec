#pragma once

// Finds the files of a dataset in a folder, as Hugging Face, pyarrow, Spark and others lay them
// out.

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "data/sources/tables/table_file.hpp"
#include "data/storage/omissions.hpp"
#include "stoker/arguments.hpp"

namespace stoker {

struct TablePaths {
  /// The user's paths, with each folder replaced by its files.
  Paths files;

  /// For a file that was found in a folder, the folders on the way to it that are named like
  /// "year=2024", each as its name and its value.
  using Partitions = std::vector<std::pair<std::string, std::string>>;
  std::map<std::string, Partitions> partitions;
};

/// Throws PipelineError.
TablePaths find_table_paths(TableFormat format, const Paths& paths,
                            const std::optional<std::string>& split,
                            const std::function<void()>& alive, Omissions& omissions);

}  // namespace stoker
