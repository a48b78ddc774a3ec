#pragma once

#include <functional>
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

}  // namespace stoker
