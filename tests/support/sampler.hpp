#pragma once

#include "pipeline/order/sampler.hpp"
#include "pipeline/order/subset.hpp"

namespace stoker {

/// A sampler over a whole source, without blocks or weights.
inline Sampler sampler_of(std::int64_t samples, bool shuffle, std::uint64_t seed) {
  return Sampler({std::make_shared<const Subset>(SubsetSpec(), samples), shuffle, seed});
}

}  // namespace stoker
