#include "data/sources/manifest/rows/table.hpp"

#include <algorithm>

#include "base/system/faults.hpp"
#include "base/tensor/packing.hpp"
#include "base/text/characters.hpp"
#include "base/text/encoding.hpp"
#include "base/text/text.hpp"
#include "stoker/errors.hpp"

namespace stoker {
namespace {

std::uint64_t line_at(std::string_view text, std::size_t offset) {
  text = text.substr(0, offset);
  return 1 + to_size(std::max(std::ranges::count(text, '\n'), std::ranges::count(text, '\r')));
}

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

std::string decode_all(ByteReader& reader, const std::string& encoding, const Advance& advance) {
  constexpr std::uint64_t kChunk = 4 << 20;
  std::string bytes;
  bytes.reserve(reader.size());
  for (std::uint64_t at = 0; at < reader.size(); at += kChunk) {
    bytes += text_of(reader.at(at, std::min(kChunk, reader.size() - at)));
  }
  try {
    return to_utf8(bytes, encoding, [&] { advance(0); });
  } catch (const BadData& fault) {
    throw BadData(fmt::format(
        R"({} (name the file's encoding in source.encoding, as in "windows-1252" or "shift_jis"))",
        fault.what()));
  }
}

/// Zero bytes mean that the file was allocated and not fully written. Zeros at the end are removed,
/// with the line that they interrupt, since its last cell may be cut short.
void remove_zeros(std::string& text, const ManifestReading& reading) {
  const std::size_t first = text.find('\0');
  if (first == kNotFound) return;
  const std::uint64_t line = line_at(text, first);
  const auto zeros = std::ranges::count(text, '\0');
  if (text.find_first_not_of('\0', first) != kNotFound) {
    refuse_line(line, fmt::format("it has a zero byte ({} in all), so the file is damaged (copy it "
                                  "again), or source.encoding must name its encoding",
                                  zeros));
  }
  const std::string problem =
      fmt::format("the file ends in {} zero bytes, as if it was not written to its end", zeros);
  text.resize(text.find_last_of("\r\n") + 1);
  if (!reading.omissions.allows(omission::kTrailing)) {
    // Throw at once, since the rest may not parse, and that error would hide the cause.
    refuse_line(line, problem + R"( (copy it again, or to read the whole lines before them, add )"
                                R"("trailing" to source.leave_out))");
  }
  reading.omit(omission::kTrailing, line, problem);
}

}  // namespace

std::string read_manifest_text(ByteReader& reader, const ManifestReading& reading) {
  const auto& given = reading.spec.encoding;
  if (given) require_known_encoding(*given);
  const std::string encoding = given.value_or(declared_encoding(reader.head(4)));
  if (!given && encoding == "UTF-8") refuse_binary(reader);
  std::string text = decode_all(reader, encoding, reading.advance);
  remove_zeros(text, reading);
  while (text.ends_with('\x1a')) text.pop_back();  // DOS ends a file with Ctrl-Z.
  return text;
}

}  // namespace stoker
