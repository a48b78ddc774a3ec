#pragma once

// The lanes of a stream are read in turn, so position p of an epoch is turn p / lanes of lane
// p % lanes. A lane that has ended leaves its positions empty. Rank r has the lanes l for which
// l % world is r, and as the world divides the lanes, also the positions of which that is true.

#include <cstdint>

#include "pipeline/order/stream/buffer_shuffle.hpp"

namespace stoker {

constexpr std::int64_t kMostLanes = 4096;

/// Each lane is shuffled through its share of the buffer, so the order is the same on any world.
inline std::int64_t lane_window(const PipelineSpec& spec, std::int64_t lanes) {
  return (shuffle_buffer(spec) + lanes - 1) / lanes;
}

/// The turns that a lane has had before a position.
inline std::int64_t turns_before(std::int64_t position, std::int64_t lane, std::int64_t lanes) {
  return (position + lanes - 1 - lane) / lanes;
}

}  // namespace stoker
