#pragma once

// Reaches into JSON data by a path such as "size.width".

#include <optional>
#include <string>
#include <string_view>

#include "base/text/json_object.hpp"

namespace stoker {

/// A key that has dots of its own comes before a path. Of two equal keys the last counts, as in
/// Python.
std::optional<JsonText> value_at(const JsonObject& object, std::string_view path);

/// For a path through a list of objects, such as "objects.bbox": a JSON list of what the rest of
/// the path gives in each, with a null where it gives nothing.
std::optional<std::string> values_at(const JsonObject& object, std::string_view path);

}  // namespace stoker
