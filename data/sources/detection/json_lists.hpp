#pragma once

#include <functional>
#include <string_view>

#include "base/text/json_object.hpp"
#include "data/storage/byte_reader.hpp"

namespace stoker::detection {

/// Takes the key of a list, and one object in it. The views last until it returns.
using TakeListed = std::function<void(std::string_view key, const JsonObject& item)>;

/// Reads a JSON file that is one object, and passes on the objects in its lists. Only one of those
/// is in memory at a time. Throws IoFault, and BadData, to which it adds the place in the file.
void read_json_lists(ByteReader& file, const TakeListed& take);

}  // namespace stoker::detection
