#include "datasets/tar.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "core/faults.hpp"
#include "core/packing.hpp"
#include "core/parse.hpp"

namespace stoker {
namespace {

using namespace std::string_view_literals;

constexpr std::uint64_t kBlock = 512;
constexpr std::uint64_t kLongestExtension = 1 << 20;

std::string_view up_to_nul(std::string_view text) { return text.substr(0, text.find('\0')); }

/// In octal; or, as GNU tar writes large sizes, in base 256 after a byte of 0x80.
std::optional<std::uint64_t> number_in(std::string_view field) {
  std::uint64_t value = 0;
  if (field[0] == '\x80') {
    for (const char c : field.substr(1)) {
      if (value >> 55U != 0) return std::nullopt;
      value = value << 8U | static_cast<unsigned char>(c);
    }
    return value;
  }
  for (const char c : up_to_nul(field)) {
    if (c == ' ') continue;
    if (c < '0' || c > '7') return std::nullopt;
    value = (value * 8) + static_cast<unsigned>(c - '0');
  }
  return value;
}

/// The checksum's own field counts as blanks. Some old programs summed signed bytes.
template <class Byte>
bool sums_up(Bytes header) {
  const auto sum = [](Bytes bytes) {
    return std::accumulate(bytes.begin(), bytes.end(), 0, [](int total, std::uint8_t byte) {
      return total + static_cast<Byte>(byte);
    });
  };
  const Bytes field = header.subspan(148, 8);
  return number_in(text_of(field)) ==
         static_cast<std::uint64_t>(sum(header) - sum(field) + (8 * ' '));
}

bool is_zero(Bytes bytes) {
  return std::ranges::all_of(bytes, [](std::uint8_t byte) { return byte == 0; });
}

}  // namespace

const TarMember* TarWalk::next() {
  std::optional<std::string> name;
  std::optional<std::uint64_t> size;
  while (const auto type = read_header()) {
    if (type == 'L') {
      name = up_to_nul(extension());
    } else if (type == 'x' || type == 'X') {
      read_pax(name, size);
    } else if (type == 'S') {
      refuse("is a sparse file (make the archive again without --sparse)");
    } else if (type != 'g' && type != 'K') {
      if (name) member_.name = std::move(*name);
      if (size) member_.size = *size;
      const bool file =
          (type == '0' || type == '\0' || type == '7') && !member_.name.ends_with('/');
      const bool link = type == '1' || type == '2';
      using Kind = TarMember::Kind;
      member_.kind = file ? Kind::file : link ? Kind::link : Kind::other;
      if (*type >= '1' && *type <= '6') member_.size = 0;  // No data follows, whatever they say.
      skip_data();
      return &member_;
    }
    skip_data();
  }
  return nullptr;
}

std::optional<char> TarWalk::read_header() {
  if (!reader_.holds(at_, kBlock)) {
    if (at_ == 0) refuse_format(reader_, "a tar file");
    refuse_cut(reader_, "header or end marker", at_);
  }
  const Bytes header = reader_.at(at_, kBlock);
  if (is_zero(header)) return std::nullopt;
  const std::string_view text = text_of(header);
  const auto size = number_in(text.substr(124, 12));
  if (!size || !(sums_up<std::uint8_t>(header) || sums_up<std::int8_t>(header))) {
    if (at_ == 0) refuse_format(reader_, "a tar file");
    refuse("has a damaged header");
  }
  member_.name.clear();
  if (text.substr(257, 6) == "ustar\0"sv && text[345] != '\0') {
    member_.name.append(up_to_nul(text.substr(345, 155))).push_back('/');
  }
  member_.name += up_to_nul(text.substr(0, 100));
  member_.offset = at_ + kBlock;
  member_.size = *size;
  return text[156];
}

std::string_view TarWalk::extension() {
  if (member_.size > kLongestExtension) refuse("has a name or attributes of more than 1 MiB");
  if (!reader_.holds(member_.offset, member_.size)) refuse_cut(reader_, "header", at_);
  return text_of(reader_.at(member_.offset, member_.size));
}

// Each record is "<its whole length> <key>=<value>\n".
void TarWalk::read_pax(std::optional<std::string>& name, std::optional<std::uint64_t>& size) {
  for (std::string_view rest = extension(); !rest.empty() && rest[0] != '\0';) {
    const std::size_t blank = std::min(rest.find(' '), rest.size());
    const std::size_t length = parse_number<std::size_t>(rest.substr(0, blank)).value_or(0);
    if (length < blank + 2 || length > rest.size()) refuse("has damaged pax attributes");
    const std::string_view record = rest.substr(blank + 1, length - blank - 2);
    rest.remove_prefix(length);
    if (record.starts_with("path=")) name = record.substr(5);
    if (record.starts_with("size=")) {
      size = parse_number<std::uint64_t>(record.substr(5));
      if (!size) refuse("has damaged pax attributes");
    }
    if (record.starts_with("GNU.sparse.")) {
      refuse("is a sparse file (make the archive again without --sparse)");
    }
  }
}

void TarWalk::skip_data() {
  if (!reader_.holds(member_.offset, member_.size)) {
    refuse_cut(reader_, fmt::format("member {}", member_.name), at_);
  }
  at_ = member_.offset + round_up(member_.size, kBlock);
}

bool TarWalk::has_trailing_data() {
  return !is_zero(reader_.at(at_, std::min<std::uint64_t>(reader_.size() - at_, 64 << 10)));
}

void TarWalk::refuse(std::string_view problem) const {
  throw BadData(fmt::format("the member at offset {} {}", at_, problem));
}

}  // namespace stoker
