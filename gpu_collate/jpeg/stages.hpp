#pragma once

#include "gpu_collate/decode/stages.hpp"
#include "gpu_collate/jpeg/colour.hpp"
#include "gpu_collate/jpeg/locate.hpp"
#include "gpu_collate/jpeg/make_codes.hpp"
#include "gpu_collate/jpeg/synchronise.hpp"
#include "gpu_collate/jpeg/transform.hpp"

namespace stoker::gpu::jpeg {

using SequentialStages =
    Stages<Item, MakeCodes, Synchronise, Mend, Locate, SumDc, CarryDc, Transform, Colour>;

}  // namespace stoker::gpu::jpeg
