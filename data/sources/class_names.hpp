#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace stoker {

/// The places of two names that differ only in case, punctuation, width or the accents of Latin
/// letters. The user's locale does not matter.
std::optional<std::pair<std::size_t, std::size_t>> find_lookalikes(
    const std::vector<std::string>& classes);

}  // namespace stoker
