#pragma once

// The source around all others in a pipeline with `batch_shapes`. Its index adds the `ShapeTables`.

#include <memory>

#include "workers/wrappers/wrapper.hpp"

namespace stoker {

std::unique_ptr<Wrapper> with_picture_sizes(Opener& opener);

/// Removes the sizes in such an index from the cache, so that the next listing reads them again.
void forget_picture_sizes(const Index& index);

}  // namespace stoker
