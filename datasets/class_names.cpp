#include "datasets/class_names.hpp"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "core/faults.hpp"
#include "core/index.hpp"
#include "core/parse.hpp"
#include "core/text.hpp"
#include "datasets/characters.hpp"

namespace stoker {

std::vector<std::string> classes_in(const Cells& cells, const Advance& advance) {
  std::unordered_set<std::string_view> seen;
  for (std::size_t row = 0; row < cells.size(); ++row) {
    if (row % 65536 == 0) advance(0);
    seen.insert(trimmed(cells[row]));
  }
  seen.erase("");
  std::vector<std::string> classes(seen.begin(), seen.end());
  std::ranges::sort(classes);
  const auto number = [](const std::string& name) { return parse_number<std::int64_t>(name); };
  if (std::ranges::all_of(classes,
                          [&](const std::string& name) { return number(name).has_value(); })) {
    std::ranges::stable_sort(classes, {}, number);
  }
  return classes;
}

std::vector<std::int32_t> labels_in(const Cells& cells, const std::vector<std::uint64_t>& lines,
                                    const std::vector<std::string>& classes,
                                    const Advance& advance) {
  std::unordered_map<std::string_view, std::int32_t> places;
  for (const std::string& name : classes) {
    if (!places.emplace(name, static_cast<std::int32_t>(places.size())).second) {
      throw BadData(
          fmt::format("the classes given for {} have {} twice", shown(cells.name), shown(name)));
    }
  }
  std::vector<std::int32_t> labels(cells.size(), Index::kNoLabel);
  for (std::size_t row = 0; row < cells.size(); ++row) {
    if (row % 65536 == 0) advance(0);
    const std::string_view name = trimmed(cells[row]);
    if (const auto found = places.find(name); found != places.end()) {
      labels[row] = found->second;
    } else if (!name.empty()) {
      const std::vector<std::string_view> known(classes.begin(), classes.end());
      refuse_line(lines[row], fmt::format("{} is not among the classes given for {}; {:.200}",
                                          shown(name), shown(cells.name), suggestion(name, known)));
    }
  }
  return labels;
}

}  // namespace stoker
