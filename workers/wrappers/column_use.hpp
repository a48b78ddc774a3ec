#pragma once

#include <string_view>

#include "data/sources/source.hpp"

namespace stoker {

/// What a pipeline takes from the source at `where`, such as "source.source".
ColumnUse use_of_columns(const PipelineSpec& pipeline, std::string_view where);

}  // namespace stoker
