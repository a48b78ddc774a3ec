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
namespace {

/// Lower case, without punctuation, the accents of Latin-1 or full width.
std::string outline_of(std::string_view name) {
  // The letters under U+00C0 to U+00DF, and under their lower case.
  constexpr std::string_view kBases = "aaaaaaaceeeeiiiidnoooooxouuuuyty";
  std::string outline;
  for (std::size_t at = 0; at < name.size(); ++at) {
    const auto byte = [&](std::size_t i) -> unsigned {
      return at + i < name.size() ? static_cast<std::uint8_t>(name[at + i]) : 0U;
    };
    char c = name[at];
    if (byte(0) == 0xcc) {  // A combining accent.
      ++at;
      continue;
    }
    if (byte(0) == 0xc3) {
      c = kBases[byte(1) % 32];
      ++at;
    } else if (byte(0) == 0xef && (byte(1) == 0xbc || (byte(1) == 0xbd && byte(2) < 0x9f))) {
      c = static_cast<char>(((byte(1) - 0xbc) * 64) + (byte(2) % 64) + 0x20);
      at += 2;
    }
    if (std::string_view(" \t\n.,;:_'\"*").find(c) == std::string_view::npos) outline += c;
  }
  return lower_case(outline);
}

}  // namespace

std::optional<std::pair<std::size_t, std::size_t>> find_lookalikes(
    const std::vector<std::string>& classes) {
  std::unordered_map<std::string, std::size_t> seen;
  for (std::size_t i = 0; i < classes.size(); ++i) {
    const auto [first, is_new] = seen.emplace(outline_of(classes[i]), i);
    if (!is_new) return std::pair(first->second, i);
  }
  return std::nullopt;
}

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
    std::ranges::sort(classes, {}, [&](const std::string& name) {
      return std::pair(number(name), std::string_view(name));
    });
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
