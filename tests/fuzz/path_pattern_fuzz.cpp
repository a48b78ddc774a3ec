// Braces in paths.

#include "data/storage/path_pattern.hpp"

#include <algorithm>

#include "base/system/faults.hpp"
#include "tests/fuzz/fuzz.hpp"

std::vector<std::string> fuzz::seeds() { return {"a-{008..011}.tar", "{a,b{3..1},}/{x}{"}; }

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string_view pattern = fuzz::as_text(data, size);
  try {
    const auto paths = stoker::expand_braces(pattern);
    fuzz::require(!paths.empty(), "a pattern names something");
    const std::string_view start = pattern.substr(0, pattern.find('{'));
    const auto fits = [&](const std::string& path) {
      return path.starts_with(start) && path.size() <= size;
    };
    fuzz::require(std::ranges::all_of(paths, fits), "braces keep what is before them, and shorten");
  } catch (const stoker::BadData&) {  // NOLINT(bugprone-empty-catch): too many
  }
  return 0;
}
