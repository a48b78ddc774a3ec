#pragma once

// Text for people: messages, sizes and suggestions.

#include <fmt/core.h>

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace stoker {

/// What the searches of a string give for no match.
constexpr auto kNotFound = std::string_view::npos;

/// Makes text one line of valid UTF-8, by writing control characters and invalid bytes as `\xNN`.
std::string printable(std::string_view text);

/// "16.0 MiB".
std::string format_bytes(std::uint64_t bytes);

/// "640 wide and 480 high", since "640x480" is ambiguous: pipelines put the height first.
std::string format_size(std::int64_t width, std::int64_t height);

/// `"a", "b" or "c"`.
std::string list_of(std::span<const std::string_view> names, std::string_view last = "or");

/// What to add to a message about an unknown name: the nearest known one, or else all of them.
std::string suggestion(std::string_view name, std::span<const std::string_view> known);

/// The message for an `errno` value.
std::string system_message(int error);

}  // namespace stoker
