#pragma once

// Decides which columns of a table hold classes, and which of them gives each sample its label.

#include <span>

#include "data/sources/tables/table_columns.hpp"

namespace stoker {

/// Sets `classes` and `label` in `joined`, and `text_classes` in its columns. Throws PipelineError.
void find_table_classes(const TableSpec& spec, std::span<const TablePart> parts,
                        std::span<const DescribedClasses> described, bool needs_labels,
                        JoinedColumns& joined);

}  // namespace stoker
