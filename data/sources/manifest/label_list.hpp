#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace stoker {

/// Whether the cell has square brackets, or begins as a tuple of names does.
bool looks_like_label_list(std::string_view cell);

/// Parses a list as JSON, Python or NumPy writes it: `["a", "b"]`, `['a' 'b']`, `[1 2]`, `[a, b]`
/// or `('a', 'b')`. The names are trimmed and not empty. Returns nullopt for anything else.
std::optional<std::vector<std::string>> read_label_list(std::string_view cell);

/// The names between separators. They are trimmed, and none is empty.
std::vector<std::string> split_labels(std::string_view cell, std::string_view separator);

/// Class names that seem to be several names each, such as "cat|dog" beside "cat" and "dog".
struct Combinations {
  std::string_view separator;
  std::size_t first = 0;
  std::size_t count = 0;
};

/// Reports them if at least a quarter of the classes consist of parts that other classes have too.
std::optional<Combinations> find_combinations(const std::vector<std::string>& classes);

}  // namespace stoker
