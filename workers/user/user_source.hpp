#pragma once

#include <memory>
#include <string>

#include "data/sources/source.hpp"
#include "stoker/extension.hpp"

namespace stoker {

/// Wraps a user's opened source in the interface of the built-in ones. Throws PipelineError.
std::unique_ptr<Source> adapt(std::unique_ptr<UserSource> source, const std::string& name,
                              const PipelineSpec& spec);

/// Checks the columns that a user's code declares. Throws PipelineError about `where`.
Schema schema_of(const Columns& columns, std::string_view where);

}  // namespace stoker
