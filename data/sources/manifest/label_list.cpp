#include "data/sources/manifest/label_list.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>
#include <unordered_map>

#include "base/text/characters.hpp"
#include "base/text/text.hpp"

namespace stoker {
namespace {

/// Python's escapes are JSON's, but for `\'` and `\xNN`.
std::optional<std::string> unescaped(std::string_view text) {
  if (text.find('\\') == kNotFound) return std::string(text);
  std::string json = "\"";
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (text[at] == '\\') {
      const char letter = text.at(++at);
      json += letter == '\'' ? "'" : letter == 'x' ? "\\u00" : std::string{'\\', letter};
    } else {
      json += text[at] == '"' ? "\\\"" : text.substr(at, 1);
    }
  }
  const auto value = nlohmann::json::parse(json + '"', nullptr, /*allow_exceptions=*/false);
  if (!value.is_string()) return std::nullopt;
  return value.get<std::string>();
}

std::optional<std::string> take_quoted_name(std::string_view& rest) {
  std::size_t end = 1;
  while (end < rest.size() && rest[end] != rest[0]) end += rest[end] == '\\' ? 2U : 1U;
  if (end >= rest.size()) return std::nullopt;
  const std::string_view inside = rest.substr(1, end - 1);
  rest.remove_prefix(end + 1);
  return unescaped(inside);
}

/// Blanks separate numbers, as NumPy prints them, but any other name may contain blanks.
std::optional<std::string> take_bare_name(std::string_view& rest, bool blanks_separate) {
  const std::string_view name =
      rest.substr(0, rest.find_first_of(blanks_separate ? " \t\r\n" : ","));
  rest.remove_prefix(name.size());
  if (name.find_first_of("[]{}") != kNotFound) return std::nullopt;
  return std::string(name);
}

bool is_tuple_of_names(std::string_view cell) {
  return cell == "()" ||
         ((cell.starts_with("('") || cell.starts_with("(\"")) && cell.ends_with(')'));
}

}  // namespace

bool looks_like_label_list(std::string_view cell) {
  return cell.find_first_of("[]") != kNotFound || is_tuple_of_names(cell);
}

std::optional<std::vector<std::string>> read_label_list(std::string_view cell) {
  if (!(cell.starts_with('[') && cell.ends_with(']')) && !is_tuple_of_names(cell))
    return std::nullopt;
  std::string_view rest = trimmed(cell.substr(1, cell.size() - 2));
  const bool blanks_separate = rest.find_first_not_of("0123456789+-. \t\r\n") == kNotFound;
  std::vector<std::string> names;
  while (!rest.empty()) {
    const bool is_quoted = rest.starts_with('"') || rest.starts_with('\'');
    const auto name = is_quoted ? take_quoted_name(rest) : take_bare_name(rest, blanks_separate);
    if (!name || trimmed(*name).empty()) return std::nullopt;
    names.emplace_back(trimmed(*name));
    rest = trimmed(rest);
    if (rest.starts_with(',')) rest = trimmed(rest.substr(1));
  }
  return names;
}

std::vector<std::string> split_labels(std::string_view cell, std::string_view separator) {
  std::vector<std::string> names;
  while (!cell.empty()) {
    const std::string_view name = cell.substr(0, cell.find(separator));
    if (!trimmed(name).empty()) names.emplace_back(trimmed(name));
    cell.remove_prefix(std::min(cell.size(), name.size() + separator.size()));
  }
  return names;
}

std::optional<Combinations> find_combinations(const std::vector<std::string>& classes) {
  for (const std::string_view separator : {"|", ";", ",", " "}) {
    std::vector<std::vector<std::string>> parts;
    std::unordered_map<std::string, std::size_t> uses;
    std::set<std::size_t> lengths;
    for (const std::string& name : classes) {
      for (const std::string& part : parts.emplace_back(split_labels(name, separator)))
        ++uses[part];
      lengths.insert(parts.back().size());
    }
    // "small car", "small van", "large car" and "large van" are four classes.
    if (separator == " " && lengths.size() == 1) continue;
    Combinations found{separator};
    for (std::size_t i = 0; i < parts.size(); ++i) {
      const auto recurs = [&](const std::string& part) { return uses[part] > 1; };
      if (parts[i].size() > 1 && std::ranges::all_of(parts[i], recurs) && found.count++ == 0)
        found.first = i;
    }
    if (found.count > 0 && 4 * found.count >= classes.size()) return found;
  }
  return std::nullopt;
}

}  // namespace stoker
