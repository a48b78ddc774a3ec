#pragma once

// Checks which fields may follow which. transform.hpp has what passes between them.

#include <cstddef>
#include <vector>

#include "pipeline/plan/plan.hpp"

namespace stoker {

/// The number of the field that `field` follows. Throws PipelineError if it cannot follow it.
std::size_t find_leader(const PipelineSpec& spec, const FieldSpec& field);

/// Whether one of the field's ops, such as `as_boxes`, says how it follows.
bool says_how_to_follow(const FieldSpec& field);

/// The numbers of all the fields, each after the one that it follows.
std::vector<std::size_t> leaders_first(const PipelineSpec& spec);

/// Once all fields are compiled, marks those that are followed, and the boxes that an op looks at.
void link_followers(const PipelineSpec& spec, const Schema& schema, Plan& plan);

}  // namespace stoker
