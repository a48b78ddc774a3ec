#pragma once

// Finds the files of a split in a folder by their names, as Hugging Face, pyarrow, Spark and others
// lay them out.

#include <span>
#include <string>
#include <vector>

#include "data/sources/tables/table_file.hpp"
#include "data/storage/omissions.hpp"

namespace stoker {

bool has_suffix_of(TableFormat format, std::string_view name);

/// Returns `wanted`, or if that is empty, the only one of `splits`. Files of no split have the
/// name "". Throws BadData.
std::string choose_split(std::vector<std::string_view> splits, const std::string& wanted);

/// The files of that split, sorted, by their paths inside `folder`, which ends with a slash. Throws
/// BadData and IoFault.
std::vector<std::string> search_folder(TableFormat format, const std::string& folder,
                                       const std::string& split, const std::function<void()>& alive,
                                       Omissions& omissions);

/// The start of a file that describes a dataset, up to 64 MiB. Throws IoFault.
std::string read_description(const std::string& path, const std::function<void()>& alive);

}  // namespace stoker
