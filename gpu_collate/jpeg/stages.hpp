#pragma once

#include "gpu_collate/collate/work.hpp"
#include "gpu_collate/jpeg/colour.hpp"
#include "gpu_collate/jpeg/locate.hpp"
#include "gpu_collate/jpeg/make_codes.hpp"
#include "gpu_collate/jpeg/synchronise.hpp"
#include "gpu_collate/jpeg/transform.hpp"

namespace stoker::gpu::jpeg {

template <class... Stages, class Visit>
void for_each_of(const Visit& visit) {
  static_assert(sizeof...(Stages) <= DecodeWork::kMostStages);
  int number = 0;
  (visit(Stages{}, number++), ...);
}

/// Calls `visit(stage, its number)` in the order in which they run.
template <class Visit>
void for_each_stage(const Visit& visit) {
  for_each_of<MakeCodes, Synchronise, Mend, Locate, SumDc, CarryDc, Transform, Colour>(visit);
}

}  // namespace stoker::gpu::jpeg
