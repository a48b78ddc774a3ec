#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "data/sources/source.hpp"

namespace stoker {

struct CommonColumns {
  /// Its last column is `part`.
  Catalog catalog;

  /// By column, 1 if the parts' labels in it are renumbered to mean the catalog's classes.
  std::vector<std::uint8_t> renumbered;
};

/// Finds the columns that a mixture's parts have in common, each with a type that holds the values
/// of all. One that has no such type is left out, or if it is used, throws PipelineError.
CommonColumns find_common_columns(const Mixture& mixture, std::span<const Catalog> parts,
                                  const ColumnUse& use, const std::string& where);

}  // namespace stoker
