#pragma once

// Finds the pictures that a COCO file names. These functions throw BadData and IoFault.

#include <set>
#include <string>

#include "data/storage/progress.hpp"
#include "pipeline/index/index.hpp"

namespace stoker::detection {

/// Where the index's keys start, among the places that COCO and the tools that export it use. It
/// ends with a slash, and is empty if the keys are whole paths.
std::string find_picture_root(const std::string& json, const Index& index, const Advance& advance);

/// The keys whose files are absent. Unless `checks_all`, none if an evenly spread few all exist.
std::set<std::string, std::less<>> find_missing_pictures(const std::string& root,
                                                         const Index& index, bool checks_all,
                                                         const Advance& advance);

}  // namespace stoker::detection
