#pragma once

#include <map>
#include <string>
#include <string_view>

#include "data/sources/class_names.hpp"

namespace stoker {

/// The classes of each `ClassLabel`, by the name of its column.
using ClassLabels = std::map<std::string, ClassNames>;

/// Reads the JSON that Hugging Face keeps with a file's schema, or in dataset_info.json. Throws
/// BadData.
ClassLabels class_labels_in(std::string_view features);

}  // namespace stoker
