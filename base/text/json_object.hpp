#pragma once

// Splits an object of JSON data into its members, in place. It checks the syntax, but converts no
// value, and so is several times as fast as a parser that builds them. It also tells where each
// value lies, and takes the NaN, Infinity and lone surrogates that Python writes.

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace stoker {

struct JsonText {
  enum class Kind : std::uint8_t { string, null, other };

  /// A string's characters, or any other value as it is written. The result may lie in `room`.
  [[nodiscard]] std::string_view decoded(std::string& room) const;

  /// As it is written, but for a string's quotes.
  std::string_view written;
  Kind kind = Kind::other;
  bool has_escapes = false;
};

struct JsonMember {
  JsonText key;
  JsonText value;
};

struct JsonObject {
  /// Reads the object at the start of `text`, and returns whether it is valid. The text is not
  /// checked to be UTF-8.
  bool read(std::string_view text);

  /// The same for a value of any kind. It leaves `members` as they are.
  bool read_value(std::string_view text, JsonText& value);

  std::vector<JsonMember> members;

  /// The bytes read: all of the object, or else up to the mistake.
  std::size_t size = 0;

  /// The line ends among them.
  std::size_t breaks = 0;

  /// What should have stood at the mistake.
  std::string_view expected;
};

}  // namespace stoker
