#pragma once

#include <cstdint>
#include <functional>

#include "data/sources/source.hpp"

namespace stoker {

struct FewExcerpts {
  std::uint64_t hash = 0;         ///< Never 0.
  std::int64_t last_written = 0;  ///< As in `IndexDigests`.
};

/// Reads what `add_excerpts` does, but of only 16 samples, so that thousands of sources can afford
/// it. `index` is that of the built-in source. Throws PipelineError.
FewExcerpts read_few_excerpts(const SourceSpec& spec, const Index& index,
                              const std::function<void()>& alive);

}  // namespace stoker
