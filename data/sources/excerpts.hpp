#pragma once

// Resuming from a saved state should fail if the data's bytes have changed, but reading all of them
// would take too long. So a listing ends by hashing small excerpts of a fixed number of samples.

#include <cstdint>
#include <functional>
#include <vector>

#include "pipeline/spec/pipeline_spec.hpp"

namespace stoker {

/// Adds to the content digest of `index`, which a built-in source listed: for up to 1,024 evenly
/// spread samples, the size of each stored value and 4 KiB from its middle. Throws PipelineError.
void add_excerpts(const SourceSpec& spec, std::vector<std::uint8_t>& index,
                  const std::function<void()>& alive);

}  // namespace stoker
