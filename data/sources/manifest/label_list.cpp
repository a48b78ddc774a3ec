#include "data/sources/manifest/label_list.hpp"

#include <nlohmann/json.hpp>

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

/// Blanks part numbers, as NumPy prints them, but may be inside any other name.
std::optional<std::string> take_bare_name(std::string_view& rest, bool blanks_part) {
  const std::string_view name = rest.substr(0, rest.find_first_of(blanks_part ? " \t\r\n" : ","));
  rest.remove_prefix(name.size());
  if (name.find_first_of("[]{}") != kNotFound) return std::nullopt;
  return std::string(name);
}

}  // namespace

std::optional<std::vector<std::string>> read_label_list(std::string_view cell) {
  if (!cell.starts_with('[') || !cell.ends_with(']')) return std::nullopt;
  std::string_view rest = trimmed(cell.substr(1, cell.size() - 2));
  const bool blanks_part = rest.find_first_not_of("0123456789+-. \t\r\n") == kNotFound;
  std::vector<std::string> names;
  while (!rest.empty()) {
    const bool is_quoted = rest.starts_with('"') || rest.starts_with('\'');
    const auto name = is_quoted ? take_quoted_name(rest) : take_bare_name(rest, blanks_part);
    if (!name || trimmed(*name).empty()) return std::nullopt;
    names.emplace_back(trimmed(*name));
    rest = trimmed(rest);
    if (rest.starts_with(',')) rest = trimmed(rest.substr(1));
  }
  return names;
}

}  // namespace stoker
