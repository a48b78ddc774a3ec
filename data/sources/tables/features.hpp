#pragma once

#include <map>
#include <string>
#include <string_view>

#include "data/sources/class_names.hpp"

namespace stoker {

/// The classes of each `ClassLabel`, by the name of its column, from the JSON that Hugging Face
/// keeps with a file's schema. Throws BadData.
std::map<std::string, ClassNames> class_labels_in(std::string_view features);

}  // namespace stoker
