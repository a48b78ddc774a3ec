#pragma once

// A field that follows another repeats that one's resizes, crops and flips, with the same draws.

#include <cstddef>

#include "pipeline/plan/field_builder.hpp"

namespace stoker {

/// The number of the field that `field` follows. Throws PipelineError if it cannot follow it.
std::size_t find_leader(const PipelineSpec& spec, const FieldSpec& field);

/// Adds the leader's resizes, crops and flips to the follower's plan.
void repeat_moves(const FieldSpec& leader, FieldBuilder& follower);

}  // namespace stoker
