#pragma once

#include <memory>
#include <string_view>

#include "data/sources/source.hpp"

namespace stoker {

/// The argument that a loader adds to `Drawn`: the store's descriptor, as its workers have it.
constexpr std::string_view kItemStoreKey = "store";

/// Reads the items that the parent has drawn. Throws PipelineError.
std::unique_ptr<Source> open_drawn_source(const UserSpec& spec, const Limits& limits,
                                          const std::string& where);

}  // namespace stoker
