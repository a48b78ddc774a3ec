#pragma once

#include <vector>

#include "data/sources/documents/megatron_index.hpp"

namespace stoker {

struct MegatronPair {
  DataFile idx;
  DataFile bin;
  MegatronHeader header;
};

/// The pairs that `paths` name, each with at least one document and a .bin that holds them all. A
/// path is a prefix, either file of a pair, a pattern of one of those, or a folder. It returns at
/// least one pair, or throws PipelineError.
std::vector<MegatronPair> find_megatron_pairs(const Paths& paths, Progress& progress,
                                              Omissions& omissions);

}  // namespace stoker
