#pragma once

#include "data/listings/listings.hpp"
#include "data/sources/class_names.hpp"
#include "data/sources/tables/table_spec.hpp"
#include "stoker/pipeline.hpp"

namespace stoker {

/// Throws PipelineError if the table is a validation or test split, and its `classes`, which were
/// found in its text, have other labels in the training split.
void require_labels_of_training(const TableSpec& spec, const ClassNames& classes,
                                const Limits& limits, const Listings& listings,
                                const std::function<void()>& alive);

}  // namespace stoker
