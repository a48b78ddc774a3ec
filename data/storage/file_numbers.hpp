#pragma once

// What the numbers in the names of files say about the files as a set.

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace stoker {

struct NumberingGap {
  std::string first;  ///< The path of the first file that is missing.
  std::uint64_t count = 0;
};

/// The files that are missing among the matches of `pattern`, as "a-2" is among "a-0", "a-1" and
/// "a-3", or beside "a-0-of-2". It finds none unless the names differ in just one number, which
/// looks like a count and not like a date or a size.
std::optional<NumberingGap> find_gap(const std::vector<std::string>& matches,
                                     const std::string& pattern);

/// What tells each path from the others: what is left without the start and the end that all
/// share, and without the leading zeros of numbers.
std::vector<std::string> distinct_parts(const std::vector<std::string>& paths);

}  // namespace stoker
