#pragma once

// Reads the numbers in the names of shards, to find those that are missing.

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace stoker {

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
