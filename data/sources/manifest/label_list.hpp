#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace stoker {

/// The names in a list as JSON, Python or NumPy writes it: `["a", "b"]`, `['a' 'b']`, `[1 2]` or
/// `[a, b]`. They are trimmed, and none is empty. Nothing if the cell is no such list.
std::optional<std::vector<std::string>> read_label_list(std::string_view cell);

}  // namespace stoker
