#pragma once

// Which folders at the top of an image folder are classes, and with which labels.

#include <functional>
#include <string>
#include <vector>

#include "data/sources/folder/image_tree.hpp"

namespace stoker {

/// The folders in `top`, in order. Broken links count too, so that later classes keep their labels.
std::vector<std::string> classes_found_in(const ImageTree::Content& top);

/// Checks classes that were inferred from folders. Throws PipelineError if they look like splits,
/// if two names look alike, or if the training split beside `root` gives them other labels. `root`
/// ends with a slash.
void require_plausible_classes(const std::vector<std::string>& classes, const std::string& root,
                               const std::function<void()>& alive);

}  // namespace stoker
