#include "data/sources/shards/tar.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "base/system/faults.hpp"
#include "base/tensor/packing.hpp"
#include "base/text/parse.hpp"

namespace stoker {
namespace {

using namespace std::string_view_literals;

constexpr std::uint64_t kBlock = 512;
constexpr std::uint64_t kLongestExtension = 1 << 20;

/// tar and Python fill an archive with zeros up to a multiple of this, unless told otherwise.
constexpr std::uint64_t kUsualRecord = 20 * kBlock;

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
bool has_tar_checksum(Bytes header) {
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

bool is_header(Bytes block) {
  return number_in(text_of(block).substr(124, 12)) &&
         (has_tar_checksum<std::uint8_t>(block) || has_tar_checksum<std::int8_t>(block));
}

/// Whether that many zeros are the normal end of an archive of `size` bytes: an end marker of two
/// blocks, and perhaps padding to the end of the last record.
bool is_padding(std::uint64_t zeros, std::uint64_t size) {
  return zeros == 2 * kBlock ||
         (zeros > 2 * kBlock && zeros < kUsualRecord + (2 * kBlock) && size % kUsualRecord == 0);
}

TarMember::Kind kind_of_member(char type, std::string_view name) {
  if (type == '1') return TarMember::Kind::hard_link;
  if (type == '2') return TarMember::Kind::symbolic_link;
  const bool file = (type == '0' || type == '\0' || type == '7') && !name.ends_with('/');
  return file ? TarMember::Kind::file : TarMember::Kind::other;
}

}  // namespace

void require_tar_start(Bytes start) {
  if (start.size() < kBlock || is_zero(start.first(kBlock)) || is_header(start.first(kBlock)))
    return;
  ByteReader reader(start);
  refuse_format(reader, "a tar file");
}

const TarMember* TarWalk::next() {
  Overrides overrides;
  while (const auto type = read_header()) {
    if (type == 'L') {
      overrides.name = up_to_nul(extension());
    } else if (type == 'K') {
      overrides.target = up_to_nul(extension());
    } else if (type == 'x' || type == 'X') {
      read_pax(overrides);
    } else if (type == 'S') {
      refuse("is a sparse file (make the archive again without --sparse)");
    } else if (type != 'g') {
      if (overrides.name) member_.name = std::move(*overrides.name);
      if (overrides.target) member_.target = std::move(*overrides.target);
      if (overrides.size) member_.size = *overrides.size;
      member_.kind = kind_of_member(*type, member_.name);
      // These types have no data, whatever their size says.
      if (*type >= '1' && *type <= '6') member_.size = 0;
      skip_data();
      return &member_;
    }
    skip_data();
  }
  return nullptr;
}

std::optional<char> TarWalk::read_header() {
  reader_.forget_before(at_);
  if (!reader_.holds(at_, kBlock)) {
    if (at_ == 0) refuse_format(reader_, "a tar file");
    refuse_cut(reader_, "header or end marker", at_);
  }
  if (is_zero(reader_.at(at_, kBlock)) && !skip_end_marker()) return std::nullopt;
  const Bytes header = reader_.at(at_, kBlock);
  const std::string_view text = text_of(header);
  if (!is_header(header)) {
    if (at_ == 0) refuse_format(reader_, "a tar file");
    refuse("has a damaged header");
  }
  member_.name.clear();
  if (text.substr(257, 6) == "ustar\0"sv && text[345] != '\0') {
    member_.name.append(up_to_nul(text.substr(345, 155))).push_back('/');
  }
  member_.name += up_to_nul(text.substr(0, 100));
  member_.offset = at_ + kBlock;
  member_.size = number_in(text.substr(124, 12)).value_or(0);
  member_.target = up_to_nul(text.substr(157, 100));
  return text[156];
}

// Members that were never written are zeros too, so check that the number of zeros is normal.
bool TarWalk::skip_end_marker() {
  const std::uint64_t begin = at_;
  const std::uint64_t limit =
      reader_.holds(begin, 2 * kUsualRecord) ? begin + (2 * kUsualRecord) : reader_.size();
  std::uint64_t end = begin;
  while (end < limit && is_zero(reader_.at(end, std::min(kBlock, limit - end)))) end += kBlock;
  end = std::min(end, limit);
  const std::uint64_t zeros = end - begin;

  const bool padded = is_padding(zeros, end - member_.archive);
  if (!reader_.holds(end, 1) && (padded || zeros < 2 * kBlock)) return false;
  const auto more = [&] { return reader_.may_grow() ? " or more" : ""; };
  if (!padded) {
    trailing_ = fmt::format(
        "its members give way to zeros at offset {} of {}{}, as if it was not written whole, or "
        "written with a large blocking factor",
        begin, reader_.size(), more());
    return false;
  }
  if (!reader_.holds(end, kBlock) || !is_header(reader_.at(end, kBlock))) {
    trailing_ = fmt::format("{}{} bytes that are no tar follow its end at offset {}",
                            reader_.size() - end, more(), end);
    return false;
  }
  at_ = member_.archive = end;
  return true;
}

std::string_view TarWalk::extension() {
  if (member_.size > kLongestExtension) refuse("has a name or attributes of more than 1 MiB");
  if (!reader_.holds(member_.offset, member_.size)) refuse_cut(reader_, "header", at_);
  return text_of(reader_.at(member_.offset, member_.size));
}

// Each record is "<its whole length> <key>=<value>\n".
void TarWalk::read_pax(Overrides& overrides) {
  for (std::string_view rest = extension(); !rest.empty() && rest[0] != '\0';) {
    const std::size_t blank = std::min(rest.find(' '), rest.size());
    const std::size_t length = parse_number<std::size_t>(rest.substr(0, blank)).value_or(0);
    if (length < blank + 2 || length > rest.size()) refuse("has damaged pax attributes");
    const std::string_view record = rest.substr(blank + 1, length - blank - 2);
    rest.remove_prefix(length);
    if (record.starts_with("path=")) overrides.name = record.substr(5);
    if (record.starts_with("linkpath=")) overrides.target = record.substr(9);
    if (record.starts_with("size=")) {
      overrides.size = parse_number<std::uint64_t>(record.substr(5));
      if (!overrides.size) refuse("has damaged pax attributes");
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

void TarWalk::refuse(std::string_view problem) const {
  throw BadData(fmt::format("the member at offset {} {}", at_, problem));
}

}  // namespace stoker
