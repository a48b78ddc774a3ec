#pragma once

// Finds the pictures that a COCO file names. These functions throw BadData and IoFault.

#include <set>
#include <string>

#include "data/storage/progress.hpp"
#include "pipeline/index/index.hpp"
#include "stoker/sources.hpp"

namespace stoker::detection {

struct PicturePlace {
  /// Where the names start. It ends with a slash, and may be empty if they are whole paths.
  std::string root{};

  /// The folders at the start of every name, if the pictures are found only without those.
  std::string dropped{};
};

/// Without a root, it looks in the places that COCO and the tools that export it use.
PicturePlace find_pictures(const Coco& spec, const Index& index, const Advance& advance);

/// The keys whose files are absent. Unless `checks_all`, none if an evenly spread few all exist.
std::set<std::string, std::less<>> find_missing_pictures(const std::string& root,
                                                         const Index& index, bool checks_all,
                                                         const Advance& advance);

}  // namespace stoker::detection
