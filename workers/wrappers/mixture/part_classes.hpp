#pragma once

// Makes sure that a label means the same class in every part of a mixture.

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "pipeline/index/catalog.hpp"
#include "stoker/wrappers.hpp"

namespace stoker {

/// Whether a column's numbers stand for its catalog's classes, or may do so.
bool holds_classes(const Catalog& catalog, std::size_t column);

/// The mixture's own classes, or else the parts', if each part's list is the start of the longest.
/// Otherwise none.
std::vector<std::string> common_classes(const Mixture& mixture, std::span<const Catalog> parts);

/// Returns whether a column's labels must be renumbered to mean `classes`. `columns` has its number
/// in each part, which may be past the end. Throws PipelineError if it would mean several things.
bool needs_renumbering(const Mixture& mixture, std::span<const Catalog> parts,
                       std::span<const std::size_t> columns,
                       const std::vector<std::string>& classes, const std::string& where);

/// The number among `classes` of each of `own`, or -1.
std::vector<std::int64_t> numbers_among(const std::vector<std::string>& classes,
                                        const std::vector<std::string>& own);

}  // namespace stoker
