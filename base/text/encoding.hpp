#pragma once

// Bytes to text, through iconv.

#include <iconv.h>

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace stoker {

/// The byte-order mark in UTF-8.
constexpr std::string_view kUtf8Mark = "\xef\xbb\xbf";

/// Owns an iconv conversion descriptor.
class Iconv {
 public:
  Iconv(const char* to, const char* from) : handle_(::iconv_open(to, from)) {}
  Iconv(const Iconv&) = delete;
  Iconv& operator=(const Iconv&) = delete;
  ~Iconv();

  /// False if the system lacks the conversion.
  explicit operator bool() const;

  /// Converts as much of `input` as is valid and fits in `room`, takes that off `input`, and
  /// returns the result. Pass an empty `input` at the end to flush what iconv has buffered.
  std::string_view convert(std::string_view& input, std::span<char> room);

 private:
  iconv_t handle_;
};

/// What a byte-order mark at the start of `bytes` declares, or else "UTF-8".
std::string declared_encoding(std::string_view bytes);

/// Converts to UTF-8, without a byte-order mark. Calls `alive` often, so that a caller can report
/// progress. Throws BadData, which names the first line that is not in this encoding.
std::string to_utf8(std::string_view bytes, const std::string& encoding,
                    const std::function<void()>& alive = {});

/// Walks text that should be UTF-8, but need not be.
class Utf8Characters {
 public:
  struct Character {
    std::string_view bytes;

    /// Empty if the bytes are not valid UTF-8. `bytes` is then a single byte.
    std::optional<char32_t> code;
  };

  explicit Utf8Characters(std::string_view text) : rest_(text) {}

  /// Returns nullopt at the end of the text.
  std::optional<Character> next();

 private:
  std::string_view rest_;

  /// Opened at the first byte that is not ASCII.
  std::optional<Iconv> decoder_;
};

}  // namespace stoker
