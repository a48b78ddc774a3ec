#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/system/faults.hpp"
#include "data/sources/arrays/bare_tokens.hpp"
#include "data/sources/arrays/stored_array.hpp"
#include "data/sources/source_kind.hpp"
#include "data/storage/inflate.hpp"
#include "data/storage/zero_runs.hpp"
#include "stoker/errors.hpp"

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

struct TokenFile {
  /// Each row is one token.
  RowBlock tokens;
  std::uint64_t bytes_after = 0;
  std::optional<std::string> doubt{};
};

class TokensSource final : public RowSource {
 public:
  TokensSource(Tokens spec, const Limits& limits)
      : RowSource(first_of(spec.path), spec, limits), spec_(std::move(spec)) {}

 protected:
  Rows find_rows(Progress& progress, Omissions& omissions) override {
    const auto item = static_cast<std::int64_t>(size_of(spec_.dtype));
    require_range("length", spec_.length,
                  std::min<std::int64_t>(limits().sample_bytes / item, INT32_MAX));
    require_range("stride", spec_.stride.value_or(1), INT32_MAX);

    std::vector<DataFile> files = find_files("path", spec_.path, progress, omissions);
    std::vector<TokenFile> found(files.size());
    for_each_file("path", files, progress, [&](std::size_t i, const Advance& advance) {
      // Tokens may look like anything, so only the name can say that they are compressed.
      const bool gzip = files[i].path.ends_with(".gz");
      found[i] = read(gzip ? inflated(files[i], limits(), advance) : files[i], advance);
    });
    std::vector<RowBlock> blocks;
    std::vector<StoredRows> stored;
    for (const auto& [tokens, bytes_after, doubt] : found) {
      const std::string& path = tokens.file.path;
      if (doubt) omissions.suspect(suspicion::kFormat, fmt::format("{}: {}", path, *doubt));
      note_bytes_after(path, bytes_after, omissions);
      stored.push_back({tokens.file, tokens.offset, tokens.rows, tokens.stride});
      if (blocks.emplace_back(windows_over(tokens)).rows > 0) continue;
      omissions.note(omission::kEmpty, fmt::format("{} has fewer tokens than source.length ({})",
                                                   path, spec_.length));
    }
    if (rows_in(blocks) == 0) throw PipelineError("source.path: " + omissions.first_example());
    look_for_zero_runs("path", stored, RowKind::token, progress.advance(), omissions);
    Rows rows;
    rows.catalog.schema = {{"tokens", Column::Kind::tensor, spec_.dtype,
                            Shape::of({static_cast<std::int32_t>(spec_.length)})}};
    rows.blocks.push_back(std::move(blocks));
    return rows;
  }

 private:
  static void require_range(std::string_view key, std::int64_t value, std::int64_t greatest) {
    if (value >= 1 && value <= greatest) return;
    throw PipelineError(
        fmt::format("source.{}: expected a number from 1 to {}, found {}", key, greatest, value));
  }

  [[nodiscard]] TokenFile read(const DataFile& file, const Advance& advance) const {
    ByteReader reader(file, advance);
    if (const auto array = header_of_tokens(reader, spec_.dtype)) {
      return {array->rows(file, limits(), advance), array->bytes_after(reader)};
    }
    const std::size_t width = size_of(spec_.dtype);
    const std::optional<std::string> doubt = why_not_tokens(reader, spec_.dtype);
    if (reader.size() % width != 0) {
      throw BadData(doubt.value_or(
          fmt::format("its {} bytes are not a whole number of {} (is source.dtype right?)",
                      reader.size(), name_of(spec_.dtype))));
    }
    return {{file, reader.size() / width, 0, width}, 0, doubt};
  }

  [[nodiscard]] RowBlock windows_over(RowBlock block) const {
    const std::uint64_t length = to_size(spec_.length);
    const std::uint64_t stride = to_size(spec_.stride.value_or(spec_.length));
    block.rows = block.rows < length ? 0 : ((block.rows - length) / stride) + 1;
    block.stride *= stride;
    block.part = ", window ";
    return block;
  }

  Tokens spec_;
};

}  // namespace

const SourceKind<Tokens> kinds::kTokens{
    .summary = "Windows over flat files of tokens.",
    .open = open_as<TokensSource>,
};

}  // namespace stoker
