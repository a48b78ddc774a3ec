#include "base/text/encoding.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <utility>
#include <vector>

#include "base/system/faults.hpp"

namespace stoker {

Iconv::~Iconv() {
  if (*this) ::iconv_close(handle_);
}

Iconv::operator bool() const { return reinterpret_cast<std::intptr_t>(handle_) != -1; }

std::string_view Iconv::convert(std::string_view& input, std::span<char> room) {
  if (!*this) return {};
  char* in = const_cast<char*>(std::to_address(input.begin()));  // iconv only reads it.
  std::size_t unread = input.size();
  char* out = room.data();
  std::size_t unused = room.size();
  ::iconv(handle_, input.empty() ? nullptr : &in, &unread, &out, &unused);
  input.remove_prefix(input.size() - unread);
  return {room.data(), room.size() - unused};
}

std::string declared_encoding(std::string_view bytes) {
  using std::string_view_literals::operator""sv;
  if (bytes.starts_with("\xff\xfe\0\0"sv)) return "UTF-32LE";
  if (bytes.starts_with("\0\0\xfe\xff"sv)) return "UTF-32BE";
  if (bytes.starts_with("\xff\xfe")) return "UTF-16LE";
  return bytes.starts_with("\xfe\xff") ? "UTF-16BE" : "UTF-8";
}

std::string to_utf8(std::string_view bytes, const std::string& encoding,
                    const std::function<void()>& alive) {
  Iconv decoder("UTF-8", encoding.c_str());
  if (!decoder) throw BadData(fmt::format("this system's iconv cannot read {}", encoding));
  // The output buffer holds the whole result of a piece, so iconv never converts one twice.
  constexpr std::size_t kPiece = 16 << 10;
  std::vector<char> room(4 * kPiece);
  std::string text;
  text.reserve(bytes.size());
  while (!bytes.empty()) {
    if (alive) alive();
    std::string_view piece = bytes.substr(0, kPiece);
    const std::size_t offered = piece.size();
    text += decoder.convert(piece, room);
    if (piece.size() == offered) {
      const auto breaks = std::max(std::ranges::count(text, '\n'), std::ranges::count(text, '\r'));
      throw BadData(fmt::format("line {} is not {}: it has the byte 0x{:02x}", breaks + 1, encoding,
                                static_cast<unsigned char>(bytes.front())));
    }
    bytes.remove_prefix(offered - piece.size());
  }
  text += decoder.convert(bytes, room);
  if (text.starts_with(kUtf8Mark)) text.erase(0, kUtf8Mark.size());
  return text;
}

std::optional<Utf8Characters::Character> Utf8Characters::next() {
  if (rest_.empty()) return std::nullopt;
  Character character{rest_.substr(0, 1), std::nullopt};
  if (const auto first = static_cast<unsigned char>(rest_.front()); first < 0x80) {
    character.code = first;
  } else {
    if (!decoder_) decoder_.emplace("WCHAR_T", "UTF-8");
    const std::string_view longest = rest_.substr(0, 4);
    std::string_view unread = longest;
    alignas(char32_t) std::array<char, sizeof(char32_t)> room{};
    const bool decoded = !decoder_->convert(unread, room).empty();
    if (const auto code = std::bit_cast<char32_t>(room); decoded && code <= 0x10ffff) {
      character = {longest.substr(0, longest.size() - unread.size()), code};
    }
  }
  rest_.remove_prefix(character.bytes.size());
  return character;
}

}  // namespace stoker
