#include "data/sources/arrays/token_files.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/system/faults.hpp"
#include "base/text/characters.hpp"
#include "data/sources/arrays/stored_array.hpp"
#include "data/storage/byte_reader.hpp"
#include "data/storage/inflate.hpp"
#include "data/storage/zero_runs.hpp"
#include "stoker/dtype.hpp"

namespace stoker {
namespace {

/// llm.c begins its shards with 256 int32: a magic number, a version, and the count of tokens.
std::optional<StoredArray> llm_c_header(ByteReader& reader) {
  constexpr std::uint64_t kBytes = 1024;
  if (reader.size() < kBytes) return std::nullopt;
  const Bytes header = reader.at(0, 12);
  const auto magic = load<std::uint32_t>(header);
  const auto version = load<std::uint32_t>(header, 4);
  const bool wide = magic == 20240801 && version == 7;
  if (!wide && (magic != 20240520 || version != 1)) return std::nullopt;
  StoredArray array{
      {wide ? DType::uint32 : DType::uint16}, {load<std::uint32_t>(header, 8)}, false, kBytes};
  array.check(reader);
  return array;
}

/// Returns nothing if the file has no header.
std::optional<StoredArray> header_of_tokens(ByteReader& reader, DType dtype) {
  auto array = reader.head(6) == "\x93NUMPY" ? read_npy_header(reader) : llm_c_header(reader);
  if (!array) return std::nullopt;
  if (array->type.dtype != dtype || array->type.complex) {
    throw BadData(fmt::format("its header says {}, and source.dtype says {}",
                              array->type.complex ? "complex" : name_of(array->type.dtype),
                              name_of(dtype)));
  }
  if (array->row_bytes() != size_of(dtype)) {
    throw BadData("it has rows of several tokens (read those with the source npy)");
  }
  return array;
}

constexpr std::uint64_t kSniffedBytes = 16 << 10;

/// The guesses below need at least this many numbers.
constexpr std::size_t kLeastNumbers = 64;

/// Vocabularies stay well below this.
constexpr std::uint64_t kLargestToken = 1 << 22;

std::vector<std::uint64_t> numbers_in(Bytes bytes, std::size_t width) {
  std::vector<std::uint64_t> numbers(bytes.size() / width);
  for (std::size_t i = 0; i < numbers.size(); ++i)
    std::memcpy(&numbers[i], &bytes[i * width], width);
  return numbers;
}

/// Whether the bytes look like tokens `wider` bytes wide: upper halves are nearly zero, and lower
/// halves are not.
bool looks_wider(Bytes bytes, std::size_t wider) {
  const std::vector<std::uint64_t> halves = numbers_in(bytes, wider / 2);
  std::uint64_t lower = 0;
  std::uint64_t upper = 0;
  for (std::size_t i = 0; i + 1 < halves.size(); i += 2) {
    lower = std::max(lower, halves[i]);
    upper = std::max(upper, halves[i + 1]);
  }
  return halves.size() >= 2 * kLeastNumbers && lower > 1 &&
         upper <= (wider == 4 ? std::min<std::uint64_t>(15, lower >> 12U) : 0);
}

/// Whether each number looks like two narrower tokens. Such numbers are too large for tokens, but
/// not evenly spread, as hashes would be. With a tiny vocabulary their lower halves are all tiny.
bool looks_narrower(Bytes bytes, std::size_t width) {
  const std::vector<std::uint64_t> numbers = numbers_in(bytes, width);
  const std::uint64_t half = (std::uint64_t{1} << (4 * width)) - 1;
  std::size_t large = 0;
  std::size_t pairs = 0;
  std::uint64_t largest_lower = 0;
  double lower_halves = 0;
  for (const std::uint64_t number : numbers) {
    const bool is_negative = number >> (4 * width) == half;  // Masked labels are -100, say.
    large += number >= kLargestToken && !is_negative ? 1 : 0;
    pairs += number > half && !is_negative ? 1 : 0;
    largest_lower = std::max(largest_lower, number & half);
    lower_halves += static_cast<double>(number & half) / static_cast<double>(half);
  }
  if (numbers.size() < 4 * kLeastNumbers) return false;
  return (8 * large > numbers.size() &&
          lower_halves < 0.42 * static_cast<double>(numbers.size())) ||
         (2 * pairs > numbers.size() && largest_lower < 256);
}

/// Small tokens have zero bytes and other control characters, and text has none.
bool is_text(Bytes bytes) {
  const auto is_plain = [](std::uint8_t byte) {
    return byte >= ' ' || is_space(static_cast<char>(byte));
  };
  return bytes.size() >= 4 * kLeastNumbers && std::ranges::all_of(bytes, is_plain) &&
         std::ranges::count(bytes, ' ') > 0;
}

/// Any bytes can be read as tokens, so this checks that a file without a header looks like tokens
/// of `dtype`. If not, it returns why: the file is in another format, or text, or of another width.
std::optional<std::string> why_not_tokens(ByteReader& reader, DType dtype) {
  if (const std::string_view other = known_format_of(reader); !other.empty()) {
    return fmt::format("it is {}", other);
  }
  const std::size_t width = size_of(dtype);
  const Bytes bytes = reader.at(0, std::min(reader.size(), kSniffedBytes));
  if (width > 1 && is_text(bytes)) return "it is text, which has not been turned into tokens";
  if (!ItemType{dtype}.is_integer()) return std::nullopt;
  const auto other_width = [&](std::size_t other) {
    return fmt::format("its numbers look like uint{}, and source.dtype says {}", 8 * other,
                       name_of(dtype));
  };
  for (std::size_t wider = 8; wider > width; wider /= 2) {
    if (looks_wider(bytes, wider)) return other_width(wider);
  }
  if (width >= 4 && looks_narrower(bytes, width)) return other_width(width / 2);
  return std::nullopt;
}

struct TokenFile {
  RowBlock tokens;
  std::uint64_t bytes_after = 0;
  std::optional<std::string> doubt{};
};

TokenFile read_token_file(const DataFile& file, DType dtype, const Limits& limits,
                          const Advance& advance) {
  ByteReader reader(file, advance);
  if (const auto array = header_of_tokens(reader, dtype)) {
    return {array->rows(file, limits, advance), array->bytes_after(reader)};
  }
  const std::size_t width = size_of(dtype);
  const std::optional<std::string> doubt = why_not_tokens(reader, dtype);
  if (reader.size() % width != 0) {
    throw BadData(doubt.value_or(
        fmt::format("its {} bytes are not a whole number of {} (is source.dtype right?)",
                    reader.size(), name_of(dtype))));
  }
  return {{file, reader.size() / width, 0, width}, 0, doubt};
}

}  // namespace

std::vector<RowBlock> find_token_files(const Tokens& spec, const Limits& limits, Progress& progress,
                                       Omissions& omissions) {
  std::vector<DataFile> files = find_files("path", spec.path, progress, omissions);
  std::vector<TokenFile> found(files.size());
  for_each_file("path", files, progress, [&](std::size_t i, const Advance& advance) {
    // Tokens may look like anything, so only the name can say that they are compressed.
    const bool gzip = files[i].path.ends_with(".gz");
    found[i] = read_token_file(gzip ? inflated(files[i], limits, advance) : files[i], spec.dtype,
                               limits, advance);
  });
  std::vector<RowBlock> blocks;
  std::vector<StoredRows> stored;
  for (const auto& [tokens, bytes_after, doubt] : found) {
    const std::string& path = tokens.file.path;
    if (doubt) omissions.suspect(suspicion::kFormat, fmt::format("{}: {}", path, *doubt));
    note_bytes_after(path, bytes_after, omissions);
    stored.push_back({tokens.file, tokens.offset, tokens.rows, tokens.stride});
    blocks.push_back(tokens);
  }
  look_for_zero_runs("path", stored, RowKind::token, progress.advance(), omissions);
  return blocks;
}

}  // namespace stoker
