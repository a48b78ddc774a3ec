#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "pipeline/index/index.hpp"
#include "stoker/extension.hpp"

namespace stoker {

/// The index of a user's source: what it says about its samples without reading them. Throws
/// PipelineError about `where`.
std::vector<std::uint8_t> list_user_source(UserSource& source, const std::string& name,
                                           const Schema& schema, const std::string& where,
                                           const std::function<void()>& alive);

}  // namespace stoker
