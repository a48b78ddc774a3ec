#include "base/text/json_object.hpp"

#include <algorithm>
#include <bit>
#include <charconv>
#include <cstring>
#include <optional>

#include "base/text/characters.hpp"

namespace stoker {
namespace {

constexpr std::string_view kEscapeLetters = "\"\\/bfnrt";
constexpr std::string_view kEscapedCharacters = "\"\\/\b\f\n\r\t";

/// The code unit of the "\uXXXX" at the start of `text`.
std::optional<std::uint32_t> escaped_unit(std::string_view text) {
  if (text.size() < 6 || !text.starts_with("\\u")) return std::nullopt;
  std::uint32_t unit = 0;
  const char* const end = &text[5] + 1;
  if (std::from_chars(&text[2], end, unit, 16).ptr != end) return std::nullopt;
  return unit;
}

void append_utf8(std::uint32_t code, std::string& out) {
  const unsigned more = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
  const std::uint32_t lead = more == 0 ? 0 : 0xff80U >> more;
  out += static_cast<char>(lead | (code >> (6 * more)));
  for (unsigned left = more; left > 0; --left) {
    out += static_cast<char>(0x80U | ((code >> (6 * (left - 1))) & 0x3fU));
  }
}

/// Each function takes what it is named for, or sets `expected` and returns false.
class JsonScanner {
 public:
  JsonScanner(std::string_view text, JsonObject& object) : text_(text), object_(object) {}

  [[nodiscard]] std::size_t offset() const { return at_; }

  bool take_object() {
    if (!skip('{')) return fail("an object");
    if (skip('}')) return true;
    do {
      JsonMember& member = object_.members.emplace_back();
      if (!take_key(member.key) || !take_value(member.value)) return false;
    } while (skip(','));
    return skip('}') || fail(R"("," or "}")");
  }

  bool take_value(JsonText& value) {
    skip_blanks();
    if (take('"')) return take_string(value);
    const std::size_t begin = at_;
    if (!(next() == '[' || next() == '{' ? take_nested() : take_scalar())) return false;
    value.written = text_.substr(begin, at_ - begin);
    if (value.written == "null") value.kind = JsonText::Kind::null;
    return true;
  }

 private:
  [[nodiscard]] char next() const { return at_ < text_.size() ? text_[at_] : '\0'; }

  bool fail(std::string_view expected) {
    object_.expected = expected;
    return false;
  }

  bool take(char c) {
    if (next() != c) return false;
    ++at_;
    return true;
  }

  void skip_blanks() {
    for (char c = next(); c == ' ' || c == '\n' || c == '\r' || c == '\t'; c = next()) {
      ++at_;
      if (c == '\n' || (c == '\r' && next() != '\n')) ++object_.breaks;
    }
  }

  bool skip(char c) {
    if (take(c)) return true;
    skip_blanks();
    return take(c);
  }

  bool take_word(std::string_view word) {
    if (!text_.substr(at_).starts_with(word)) return false;
    at_ += word.size();
    return true;
  }

  bool take_key(JsonText& key) {
    if (!skip('"')) return fail("a key in quotes");
    return take_string(key) && (skip(':') || fail(R"(":")"));
  }

  /// Moves to a quote, a backslash or a control character, eight bytes at a time.
  void skip_ordinary() {
    constexpr std::uint64_t kOnes = 0x0101010101010101;
    static_assert(std::endian::native == std::endian::little);
    for (std::uint64_t word = 0; text_.size() - at_ >= sizeof word; at_ += sizeof word) {
      std::memcpy(&word, &text_[at_], sizeof word);
      const std::uint64_t borrows = ((word ^ (kOnes * '"')) - kOnes) |
                                    ((word ^ (kOnes * '\\')) - kOnes) | (word - (kOnes * ' '));
      if (const std::uint64_t found = borrows & ~word & (kOnes << 7U); found != 0) {
        at_ += static_cast<std::size_t>(std::countr_zero(found)) / 8;
        return;
      }
    }
    while (next() != '"' && next() != '\\' && static_cast<unsigned char>(next()) >= ' ') ++at_;
  }

  /// The opening quote has been taken.
  bool take_string(JsonText& string) {
    const std::size_t begin = at_;
    string = {{}, JsonText::Kind::string};
    for (skip_ordinary(); next() == '\\'; skip_ordinary()) {
      string.has_escapes = true;
      if (escaped_unit(text_.substr(at_))) {
        at_ += 6;
        continue;
      }
      ++at_;
      if (kEscapeLetters.find(next()) == std::string_view::npos) {
        return fail(R"(an escape such as \n, \u00e9 or \\ after the backslash)");
      }
      ++at_;
    }
    string.written = text_.substr(begin, at_ - begin);
    return take('"') || fail("the string's closing quote");
  }

  bool take_digits() {
    const std::size_t begin = at_;
    while (is_digit(next())) ++at_;
    return at_ > begin || fail("a digit");
  }

  /// Anything but a string, a list or an object.
  bool take_scalar() {
    const bool is_negative = take('-');
    if (!is_digit(next())) {
      return take_word("NaN") || take_word("Infinity") ||
             (!is_negative && (take_word("true") || take_word("false") || take_word("null"))) ||
             fail("a value");
    }
    if (!take('0')) take_digits();
    if (take('.') && !take_digits()) return false;
    if (!take('e') && !take('E')) return true;
    if (!take('+')) take('-');
    return take_digits();
  }

  /// It does not recurse, so no depth overflows the stack.
  bool take_nested() {
    std::string closers;
    JsonText ignored;
    for (;;) {
      skip_blanks();
      bool has_ended = true;
      if (next() == '[' || next() == '{') {
        const char closer = text_[at_++] == '[' ? ']' : '}';
        has_ended = skip(closer);
        if (!has_ended) closers += closer;
      } else if (!(take('"') ? take_string(ignored) : take_scalar())) {
        return false;
      }
      for (; has_ended && (closers.empty() || !skip(',')); closers.pop_back()) {
        if (closers.empty()) return true;
        if (!skip(closers.back()))
          return fail(closers.back() == ']' ? R"("," or "]")" : R"("," or "}")");
      }
      if (closers.back() == '}' && !take_key(ignored)) return false;
    }
  }

  std::string_view text_;
  JsonObject& object_;
  std::size_t at_ = 0;
};

}  // namespace

std::string_view JsonText::decoded(std::string& room) const {
  if (!has_escapes) return written;
  room.clear();
  for (std::string_view rest = written;;) {
    const std::string_view plain = rest.substr(0, rest.find('\\'));
    room += plain;
    rest.remove_prefix(plain.size());
    if (rest.size() < 2) return room;
    const std::optional<std::uint32_t> unit = escaped_unit(rest);
    if (!unit) {
      room += kEscapedCharacters[std::min(kEscapeLetters.find(rest[1]), kEscapeLetters.size() - 1)];
      rest.remove_prefix(2);
      continue;
    }
    rest.remove_prefix(6);
    const std::uint32_t low = *unit >> 10U == 0xd800 >> 10U ? escaped_unit(rest).value_or(0) : 0;
    if (low >> 10U == 0xdc00 >> 10U) {
      append_utf8(0x10000 + ((*unit & 0x3ffU) << 10U) + (low & 0x3ffU), room);
      rest.remove_prefix(6);
    } else {
      append_utf8(*unit >> 11U == 0xd800 >> 11U ? 0xfffd : *unit, room);
    }
  }
}

bool JsonObject::read(std::string_view text) {
  members.clear();
  breaks = 0;
  expected = {};
  JsonScanner scanner(text, *this);
  const bool is_valid = scanner.take_object();
  size = scanner.offset();
  return is_valid;
}

bool JsonObject::read_value(std::string_view text, JsonText& value) {
  breaks = 0;
  expected = {};
  JsonScanner scanner(text, *this);
  const bool is_valid = scanner.take_value(value);
  size = scanner.offset();
  return is_valid;
}

}  // namespace stoker
