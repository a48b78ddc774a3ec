#include "data/sources/manifest/rows/manifest_text.hpp"

#include <algorithm>
#include <array>

#include "base/system/faults.hpp"
#include "base/tensor/packing.hpp"
#include "base/text/characters.hpp"
#include "base/text/text.hpp"
#include "stoker/errors.hpp"

namespace stoker {
namespace {

constexpr std::uint64_t kManifestPart = 1 << 20;

/// No encoding has a longer character.
constexpr std::size_t kLongestCharacter = 16;

void require_known_encoding(const std::string& encoding) {
  // To iconv, an empty name means the locale's encoding, and "//IGNORE" would drop bad bytes.
  const bool is_name = !encoding.empty() && encoding.find('/') == kNotFound;
  if (is_name && Iconv("UTF-8", encoding.c_str())) return;
  throw PipelineError(fmt::format(
      R"(source.encoding: {} is not among those that iconv -l lists, such as "windows-1252", )"
      R"("latin1", "shift_jis" or "utf-16le")",
      shown(encoding)));
}

/// Checks the first bytes, to avoid reading all of a large binary file that was named by mistake.
void refuse_binary(ByteReader& reader) {
  const std::string head = reader.head(1024);
  const std::size_t zero = head.find('\0');
  if (zero < head.find('\n') && head.find_first_not_of('\0', zero) != kNotFound) {
    refuse_format(reader,
                  R"(text in UTF-8, and source.encoding names no other (such as "utf-16le"))");
  }
}

std::string encoding_of(ByteReader& reader, const std::optional<std::string>& given) {
  if (given) require_known_encoding(*given);
  std::string encoding = given.value_or(declared_encoding(reader.head(4)));
  if (!given && encoding == "UTF-8") refuse_binary(reader);
  return encoding;
}

std::string_view leading_ascii(std::string_view text) {
  std::size_t size = 0;
  for (; text.size() - size >= 8; size += 8) {
    if ((load<std::uint64_t>(bytes_of(text), size) & 0x8080808080808080) != 0) break;
  }
  while (size < text.size() && (text[size] & 0x80) == 0) ++size;
  return text.substr(0, size);
}

/// With `memchr`, which is faster than a loop while the character is rare.
std::uint64_t count_in(std::string_view text, char c) {
  std::uint64_t count = 0;
  for (std::size_t at = text.find(c); at != kNotFound; at = text.find(c, at + 1)) ++count;
  return count;
}

std::string_view view_of(const Spill<char>& text) { return {text.data(), text.size()}; }

}  // namespace

ManifestText::ManifestText(const DataFile& file, std::size_t number, const ManifestReading& reading)
    : reading_(reading),
      number_(number),
      reader_(file, reading.advance),
      encoding_(encoding_of(reader_, reading.spec.encoding)),
      is_utf8_(lower_case(encoding_) == "utf-8" || lower_case(encoding_) == "utf8"),
      decoder_("UTF-8", encoding_.c_str()) {
  if (!decoder_) throw BadData(fmt::format("this system's iconv cannot read {}", encoding_));
}

std::uint64_t ManifestText::line_at(std::size_t offset) const {
  const std::string_view before = view_of(text_).substr(0, offset);
  return 1 + std::max(earlier_feeds_ + count_in(before, '\n'),
                      earlier_returns_ + count_in(before, '\r'));
}

void ManifestText::decode_part() {
  const std::uint64_t size = std::min(kManifestPart, reader_.size() - decoded_);
  std::string_view bytes = text_of(reader_.at(decoded_, size));
  const bool is_last = decoded_ + size == reader_.size();
  // The room holds the whole result of a piece, so iconv never converts one twice. It is slow, so
  // in UTF-8 it sees only the neighbours of what is not ASCII.
  constexpr std::size_t kPiece = 4 << 10;
  std::array<char, 4 * kPiece> room{};
  while (bytes.size() > (is_last ? 0 : kLongestCharacter)) {
    if (const std::string_view ascii = is_utf8_ ? leading_ascii(bytes) : ""; !ascii.empty()) {
      text_.append(ascii);
      bytes.remove_prefix(ascii.size());
      continue;
    }
    std::string_view piece = bytes.substr(0, is_utf8_ ? 128 : kPiece);
    const std::size_t offered = piece.size();
    text_.append(decoder_.convert(piece, room));
    if (piece.size() == offered) {
      throw BadData(
          fmt::format(R"(line {} is not {}: it has the byte 0x{:02x} (name the file's encoding in )"
                      R"(source.encoding, as in "windows-1252" or "shift_jis"))",
                      line_at(text_.size()), encoding_, static_cast<unsigned char>(bytes.front())));
    }
    bytes.remove_prefix(offered - piece.size());
  }
  decoded_ += size - bytes.size();
  if (is_last) text_.append(decoder_.convert(bytes, room));
  has_ended_ = is_last;
}

// Zero bytes mean that the file was allocated and not fully written. Zeros at the end are removed,
// with the line that they interrupt, since its last cell may be cut short.
void ManifestText::remove_zeros(std::size_t first) {
  const std::uint64_t line = line_at(first);
  std::uint64_t zeros = 0;
  std::uint64_t all = 0;
  for (;; decode_part()) {
    const std::string_view tail = view_of(text_).substr(first);
    zeros += to_size(std::ranges::count(tail, '\0'));
    all += tail.size();
    text_.resize(first);
    if (has_ended_) break;
  }
  if (zeros < all) {
    refuse_line(line, fmt::format("it has a zero byte ({} in all), so the file is damaged (copy it "
                                  "again), or source.encoding must name its encoding",
                                  zeros));
  }
  const std::string problem =
      fmt::format("the file ends in {} zero bytes, as if it was not written to its end", zeros);
  text_.resize(view_of(text_).find_last_of("\r\n") + 1);
  if (!reading_.omissions.allows(omission::kTrailing)) {
    // Throw at once, since the rest may not parse, and that error would hide the cause.
    refuse_line(line, problem + R"( (copy it again, or to read the whole lines before them, add )"
                                R"("trailing" to source.leave_out))");
  }
  reading_.omit(omission::kTrailing, line, problem);
}

bool ManifestText::extend(std::string_view& rest) {
  if (has_ended_) return false;
  const bool is_first = decoded_ == 0;
  const std::size_t had = rest.size();
  const std::string_view used = view_of(text_).substr(0, given_ - had);
  earlier_bytes_ += used.size();
  earlier_feeds_ += count_in(used, '\n');
  earlier_returns_ += count_in(used, '\r');
  if (!used.empty()) std::copy(text_.begin() + used.size(), text_.end(), text_.begin());
  text_.resize(text_.size() - used.size());
  given_ = had;

  // Whoever needs more to finish a row reads all of it again, so the text at least doubles.
  while (!has_ended_ && given_ <= 2 * had) {
    const std::size_t begin = text_.size();
    decode_part();
    if (const std::size_t zero = view_of(text_).find('\0', begin); zero != kNotFound) {
      remove_zeros(zero);
      break;
    }
    // A carriage return at the very end may be half of a line end.
    std::string_view added = view_of(text_).substr(begin);
    if (added.ends_with('\r')) added.remove_suffix(1);
    if (const std::size_t last = added.find_last_of("\r\n"); last != kNotFound) {
      given_ = begin + last + 1;
    }
  }
  if (has_ended_) {
    // DOS ends a file with Ctrl-Z.
    while (text_.size() > had && text_.back() == '\x1a') text_.resize(text_.size() - 1);
    given_ = text_.size();
  }
  rest = view_of(text_).substr(0, given_);
  if (is_first && rest.starts_with(kUtf8Mark)) rest.remove_prefix(kUtf8Mark.size());
  return rest.size() > had;
}

void ManifestText::add_cell(Cells& cells, std::string_view cell, Cells::Mark mark,
                            std::string_view written, CellReference::Form form) const {
  if (!is_utf8_ || cells.files == nullptr || !CellReference::suits(cell)) {
    cells.add(cell, mark);
    return;
  }
  const std::uint64_t offset =
      earlier_bytes_ + to_size(std::to_address(written.begin()) - text_.data());
  cells.add({number_, offset, static_cast<std::uint32_t>(written.size()), form}, mark);
}

}  // namespace stoker
