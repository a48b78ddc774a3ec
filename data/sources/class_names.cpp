#include "data/sources/class_names.hpp"

#include <array>
#include <clocale>
#include <cwctype>
#include <new>
#include <unordered_map>

#include "base/text/characters.hpp"
#include "base/text/encoding.hpp"
#include "base/text/text.hpp"

namespace stoker {
namespace {

/// Puts this thread in the locale C.UTF-8, which has the C library's tables of case and of
/// transliteration. On a system without it, fewer names are found alike.
class NeutralLocale {
 public:
  NeutralLocale() : locale_(::newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr)) {
    if (locale_ == nullptr) locale_ = ::newlocale(LC_CTYPE_MASK, "C", nullptr);
    if (locale_ == nullptr) throw std::bad_alloc();
    previous_ = ::uselocale(locale_);
  }
  NeutralLocale(const NeutralLocale&) = delete;
  NeutralLocale& operator=(const NeutralLocale&) = delete;
  ~NeutralLocale() {
    ::uselocale(previous_);
    ::freelocale(locale_);
  }

 private:
  locale_t locale_;
  locale_t previous_ = nullptr;
};

/// Latin letters, with their ligatures and wide forms, and punctuation. Other scripts are left
/// alone, since two of their words may share a transliteration.
bool is_latin(char32_t code) {
  return (code >= 0xa0 && code < 0x250) || (code >= 0x1e00 && code < 0x1f00) ||
         (code >= 0x2000 && code < 0x2070) || code == 0x3000 || (code >= 0xfb00 && code < 0xfb07) ||
         (code > 0xff00 && code < 0xff5f);
}

bool is_accent(char32_t code) { return code >= 0x300 && code < 0x370; }

class NameNormalizer {
 public:
  /// What is left of a name in lower case, without accents and punctuation.
  std::u32string normalized(std::string_view name) {
    const std::u32string text = folded(name);
    const auto is_digit_at = [&](std::size_t at) {
      return at < text.size() && text[at] >= '0' && text[at] <= '9';
    };
    std::u32string result;
    for (std::size_t at = 0; at < text.size(); ++at) {
      // Keep the punctuation that changes a meaning: "1.5" is not "15", and "B-" is not "B".
      const bool separates_digits = at > 0 && is_digit_at(at - 1) && is_digit_at(at + 1);
      const bool joins_words =
          text[at] == '-' && at > 0 && at + 1 < text.size() && !is_digit_at(at + 1);
      const bool is_punctuation =
          std::u32string_view(U" \t\n.,;:_'\"*").find(text[at]) != kNotFound;
      if (separates_digits || !(is_punctuation || joins_words)) result += text[at];
    }
    return result.empty() ? text : result;
  }

 private:
  std::u32string folded(std::string_view name) {
    constexpr char32_t kPastUnicode = 0x110000;
    std::u32string text;
    Utf8Characters characters(name);
    while (const auto character = characters.next()) {
      if (!character->code) {
        text +=
            static_cast<char32_t>(kPastUnicode + static_cast<std::uint8_t>(character->bytes[0]));
        continue;
      }
      const char32_t code = *character->code;
      if (is_accent(code) && !text.empty() && text.back() < 0x80) continue;
      const std::string ascii = is_latin(code) ? transliterated(character->bytes) : "?";
      if (ascii == "?") {
        text += static_cast<char32_t>(std::towlower(code));
      } else {
        for (const char c : lower_case(ascii)) text += static_cast<char32_t>(c);
      }
    }
    return text;
  }

  /// "?" if ASCII has nothing like it.
  std::string transliterated(std::string_view character) {
    std::array<char, 16> room{};
    const std::string_view ascii = to_ascii_.convert(character, room);
    return character.empty() ? std::string(ascii) : "?";
  }

  NeutralLocale locale_;
  Iconv to_ascii_{"ASCII//TRANSLIT", "UTF-8"};
};

}  // namespace

Lookalikes find_lookalikes(const std::vector<std::string>& classes) {
  Lookalikes found;
  NameNormalizer normalizer;
  std::unordered_map<std::u32string, std::size_t> seen;
  for (std::size_t i = 0; i < classes.size(); ++i) {
    const auto [first, is_new] = seen.emplace(normalizer.normalized(classes[i]), i);
    if (!is_new && found.pairs++ == 0) found = {1, first->second, i};
  }
  return found;
}

}  // namespace stoker
