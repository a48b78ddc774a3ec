#pragma once

// Counts the tokens in a batch that is not packed, for the statistics.

#include <cstdint>
#include <optional>
#include <span>

#include "loader/assembly/batch_layout.hpp"

namespace stoker {

/// The first field whose rows are lists of whole numbers, and are padded, joined, or from a column
/// named "tokens" or "input_ids". Any later one, such as the labels, would count the same again.
/// In a source with "boxes" the other lists are of objects, so only those two names count.
std::optional<std::size_t> field_of_tokens(const Plan& plan, const Schema& schema);

/// Call this before the layout is closed. In `index`, padding rows are negative.
std::int64_t tokens_in(const BatchLayout& layout, std::size_t field,
                       std::span<const std::int64_t> index);

/// The tokens and the padding together. Call this once the layout is closed.
std::int64_t places_in(const BatchLayout& layout, std::size_t field);

}  // namespace stoker
