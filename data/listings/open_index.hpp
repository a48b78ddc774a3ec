#pragma once

#include <functional>

#include "pipeline/index/index.hpp"

namespace stoker {

/// Reads the bytes that `Source::list` gave, and maps any file that they refer to. If that file is
/// gone or damaged, now or later, the source is listed again, and `alive` is called meanwhile.
/// Throws PipelineError and WorkerError.
Index open_index(Bytes bytes, std::function<void()> alive = [] {});

}  // namespace stoker
