#pragma once

#include <memory>
#include <string>

#include "data/sources/source.hpp"
#include "stoker/extension.hpp"

namespace stoker {

/// Gives an opened source of a user's the form of a built-in one. Throws PipelineError.
std::unique_ptr<Source> adapt(std::unique_ptr<UserSource> source, const std::string& name,
                              const PipelineSpec& spec);

}  // namespace stoker
