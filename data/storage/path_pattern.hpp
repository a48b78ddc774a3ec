#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>
#include "data/storage/omissions.hpp"

namespace stoker {

/// Expands `{a,b}` and `{000..123}` as a shell does, nested too. Other braces stay as they are.
/// Throws BadData past a million results.
std::vector<std::string> expand_braces(std::string_view pattern);

/// The paths that a pattern names: braces in their own order, and the matches of `*`, `?`, `[a-z]`
/// and `**` sorted by their bytes. A name that exists is taken as it is, whatever its characters.
/// Notes links to nowhere in place of folders, and gaps in the numbers of the matches. Throws
/// BadData if a glob matches nothing, and IoFault.
std::vector<std::string> expand_pattern(const std::string& pattern,
                                        const std::function<void()>& alive, Omissions& omissions);

struct NumberingGap {
  std::string first;  ///< The path of the first file that is missing.
  std::uint64_t count = 0;
};

/// Finds gaps in the numbering of the files that `pattern` matched: "a-2" among "a-0", "a-1" and
/// "a-3", or "a-1-of-2" beside "a-0-of-2". Only names that differ in one number are checked, and
/// only if that looks like a counter rather than a date or a size.
std::optional<NumberingGap> find_gap(const std::vector<std::string>& matches,
                                     const std::string& pattern);

/// Returns each path without the prefix and suffix that all share, and without the leading zeros of
/// its numbers.
std::vector<std::string> distinct_parts(const std::vector<std::string>& paths);

}  // namespace stoker
