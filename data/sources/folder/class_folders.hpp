#pragma once

// Which folders at the top of an image folder are classes, and with which labels.

#include <functional>
#include <string>
#include <vector>

#include "data/sources/folder/image_tree.hpp"

namespace stoker {

/// The classes that `top` implies: its folders, and links to nowhere, which keep the labels after
/// them in place.
std::vector<std::string> classes_found_in(const ImageTree::Content& top);

/// Throws PipelineError if classes that were found, and not given, are likely to give wrong labels:
/// they are splits, or two look alike, or the training split beside `root` numbers them otherwise.
/// `root` ends with a slash.
void require_plausible_classes(const std::vector<std::string>& classes, const std::string& root,
                               const std::function<void()>& alive);

}  // namespace stoker
