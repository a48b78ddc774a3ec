#pragma once

#include <string_view>

#include "data/sources/source.hpp"

namespace stoker {

/// For `ColumnUse`. If fields differ in this, those that others follow decide.
bool turns_pictures(const std::vector<FieldSpec>& fields);

/// What a pipeline takes from the source at `where`, such as "source.source".
ColumnUse use_of_columns(const PipelineSpec& pipeline, std::string_view where);

/// The same, if `use` is taken from a source around it. No mixture may lie between the two.
ColumnUse use_inside(SourceSpec outer, std::string_view outer_place, ColumnUse use,
                     std::string_view where);

/// What is taken from a packed source's documents, if `outside` is taken from its rows. The name
/// "*" in `ordered_by` stands for every column whose length varies.
ColumnUse use_inside(const Packed& packed, const ColumnUse& outside);

}  // namespace stoker
