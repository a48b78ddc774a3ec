#pragma once

#include "gpu_collate/decode/stages.hpp"
#include "gpu_collate/png/expand.hpp"
#include "gpu_collate/png/find_blocks.hpp"
#include "gpu_collate/png/resolve.hpp"
#include "gpu_collate/png/survey.hpp"
#include "gpu_collate/png/unfilter.hpp"

namespace stoker::gpu::png {

using AllStages = Stages<Item, FindBlocks, Survey, Link, Expand, Resolve, Unfilter>;

}  // namespace stoker::gpu::png
