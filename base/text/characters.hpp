#pragma once

// Text in data files, treated the same in every locale.

#include <algorithm>
#include <array>
#include <string>
#include <string_view>
#include <vector>

namespace stoker {

inline bool is_digit(char c) { return c >= '0' && c <= '9'; }
inline bool is_space(char c) { return c == ' ' || (c >= '\t' && c <= '\r'); }

inline bool is_ascii(std::string_view text) {
  return std::ranges::all_of(text, [](unsigned char c) { return c < 0x80; });
}

inline std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  return lower;
}

/// A file's name from the last dot on, in lower case. Empty if there is no dot.
inline std::string suffix_of(std::string_view name) {
  return lower_case(name.substr(std::min(name.rfind('.'), name.size())));
}

/// Strips white space from both ends, and the no-break and zero-width spaces that pasting leaves.
inline std::string_view trimmed(std::string_view text) {
  constexpr std::array<std::string_view, 3> kUnseen = {"\xc2\xa0", "\xe2\x80\x8b", "\xef\xbb\xbf"};
  for (std::size_t before = 0; before != text.size();) {
    while (!text.empty() && is_space(text.front())) text.remove_prefix(1);
    while (!text.empty() && is_space(text.back())) text.remove_suffix(1);
    before = text.size();
    if (text.empty() || ((text.front() | text.back()) & 0x80) == 0) break;
    for (const std::string_view space : kUnseen) {
      if (text.starts_with(space)) text.remove_prefix(space.size());
      if (text.ends_with(space)) text.remove_suffix(space.size());
    }
  }
  return text;
}

/// Takes one line off `text`, and returns it without its LF, CRLF or CR.
inline std::string_view take_line(std::string_view& text) {
  const std::string_view line(
      text.begin(), std::ranges::find_if(text, [](char c) { return c == '\n' || c == '\r'; }));
  text.remove_prefix(line.size());
  if (!text.empty()) text.remove_prefix(text.starts_with("\r\n") ? 2 : 1);
  return line;
}

/// Splits text at blanks, quotes and the usual delimiters of tables, and drops empty words.
inline std::vector<std::string_view> words_in(std::string_view text) {
  std::vector<std::string_view> words;
  while (!text.empty()) {
    const std::string_view word = text.substr(0, text.find_first_of(" \t,;|\""));
    if (!word.empty()) words.push_back(word);
    text.remove_prefix(std::min(text.size(), word.size() + 1));
  }
  return words;
}

/// Quotes text for an error message, and cuts it short if it is long.
inline std::string shown(std::string_view text) {
  constexpr std::size_t kLongest = 60;
  return '"' + std::string(text.substr(0, kLongest)) + (text.size() > kLongest ? "...\"" : "\"");
}

}  // namespace stoker
