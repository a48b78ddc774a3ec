#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string_view>

namespace stoker {

/// Reads the first document of YAML. Every scalar becomes a string, or else null. Throws BadData,
/// also in a build without libyaml.
nlohmann::json parse_yaml(std::string_view text);

}  // namespace stoker
