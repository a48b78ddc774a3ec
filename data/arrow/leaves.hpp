#pragma once

// Flattens an Arrow schema into leaves, and gives each a type of Stoker's.

#include <arrow/type_fwd.h>

#include <vector>

#include "data/sources/tables/table_file.hpp"

namespace stoker {

/// A leaf, and the way to it.
struct LeafPath {
  Leaf leaf;

  /// The number of the field in the schema, and then of the member in each struct on the way.
  std::vector<int> members{};

  /// False if Arrow has to look cells up or convert them, or they have to be joined or printed.
  bool is_stored_as_read = true;
  bool has_dictionary = false;

  /// Whether it is in a struct that is an extension type, which Parquet's reader cannot take apart.
  bool is_in_extension = false;
};

/// In the order of the schema, depth first, which is also the order of Parquet's columns.
std::vector<LeafPath> leaves_of(const arrow::Schema& schema);

/// An outline that has the schema's leaves and features, and no groups yet.
TableOutline outline_of(const arrow::Schema& schema, const std::vector<LeafPath>& leaves);

}  // namespace stoker
