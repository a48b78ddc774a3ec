#pragma once

// Two columns that every source gives when they are asked for: "__key__", which is `Index::key`,
// and "__file__", which is `Source::file_of`.

#include <memory>
#include <string>
#include <string_view>

#include "workers/wrappers/wrapper.hpp"

namespace stoker {

/// Whether this is one of the two, and the source has no column of its own with that very name.
bool is_name_column(std::string_view name, const Schema& schema);

std::string read_name(std::string_view column, Source& source, const Index& index,
                      std::int64_t sample);

bool reads_name_columns(const PipelineSpec& pipeline);

/// The pipeline's source, with those of the two that its fields read.
std::unique_ptr<Wrapper> with_name_columns(Opener& opener);

}  // namespace stoker
