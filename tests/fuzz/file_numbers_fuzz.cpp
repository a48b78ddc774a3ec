// The numbers in the names of files. The input has a name on each line.

#include "data/storage/path_pattern.hpp"

#include <algorithm>

#include "base/text/characters.hpp"
#include "tests/fuzz/fuzz.hpp"

std::vector<std::string> fuzz::seeds() {
  return {"d/a-00.tar\nd/a-01.tar\nd/a-03.tar", "a-1-of-3", "x_0_of_2\nx_1_of_2", "1\n11\n111"};
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  std::vector<std::string> paths;
  for (std::string_view rest = fuzz::as_text(data, size); !rest.empty();) {
    paths.emplace_back(stoker::take_line(rest));
  }
  if (paths.empty()) return 0;
  fuzz::require(stoker::distinct_parts(paths).size() == paths.size(), "each path has its part");
  if (const auto gap = stoker::find_gap(paths, "*")) {
    fuzz::require(std::ranges::count(paths, gap->first) == 0, "what is missing is not there");
  }
  return 0;
}
