#pragma once

#include <charconv>
#include <optional>
#include <string_view>

namespace stoker {

/// The number that is the whole of `text`, whatever the locale.
template <class T>
std::optional<T> parse_number(std::string_view text) {
  T value{};
  const char* const begin = std::to_address(text.begin());
  const char* const end = begin + text.size();
  const auto [stop, error] = std::from_chars(begin, end, value);
  if (error != std::errc() || stop != end) return std::nullopt;
  return value;
}

}  // namespace stoker
