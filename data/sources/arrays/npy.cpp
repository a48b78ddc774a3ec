#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/text/parse.hpp"
#include "data/sources/arrays/stored_array.hpp"
#include "data/sources/source_kind.hpp"
#include "data/storage/checksum.hpp"
#include "data/storage/inflate.hpp"
#include "data/storage/path_pattern.hpp"
#include "data/storage/zero_runs.hpp"
#include "stoker/errors.hpp"

namespace stoker {
namespace {

std::string type_of(const Column& column) {
  std::string shape;
  for (const std::int32_t extent : std::span(column.shape.extents).first(column.shape.rank)) {
    shape += fmt::format("{}{}", shape.empty() ? "" : ", ", extent);
  }
  return fmt::format("{} [{}]", name_of(column.dtype), shape);
}

struct ArrayFile {
  Column column;
  RowBlock block;
  std::uint64_t bytes_after = 0;
  std::vector<std::int32_t> labels{};
};

constexpr std::uint64_t kMostHashed = 64 << 20;

/// Adds a column's values to the content digest if it is small or holds single numbers. Such a
/// column may be the labels, and a saved state should notice a change to any of them. Beyond
/// `kMostHashed` bytes, only the excerpts are hashed.
void add_values(std::string_view key, const std::vector<StoredRows>& column, const Advance& advance,
                Hash& content) {
  constexpr std::uint64_t kChunk = 1 << 20;
  std::uint64_t left = kMostHashed;
  for (const StoredRows& stored : column) {
    const std::uint64_t bytes = std::min(stored.rows * stored.row_bytes, left);
    if (bytes == 0) continue;
    left -= bytes;
    blaming(key, stored.file.path, [&] {
      ByteReader reader(stored.file, advance);
      for (std::uint64_t at = 0; at < bytes; at += kChunk) {
        content.add(checksum(reader.at(stored.offset + at, std::min(kChunk, bytes - at))));
      }
    });
  }
}

std::vector<std::string> distinct_parts_of(const std::vector<RowBlock>& blocks) {
  std::vector<std::string> paths;
  paths.reserve(blocks.size());
  for (const RowBlock& block : blocks) paths.push_back(block.file.path);
  return distinct_parts(paths);
}

/// A glob sorts "10" before "2", which is unlikely to be the order of another column's one file.
std::optional<std::string> why_out_of_order(const std::vector<RowBlock>& blocks) {
  const std::vector<std::string> parts = distinct_parts_of(blocks);
  for (std::size_t i = 1; i < parts.size(); ++i) {
    const auto before = parse_number<std::uint64_t>(parts[i - 1]);
    const auto number = parse_number<std::uint64_t>(parts[i]);
    if (!before || !number || *before <= *number) continue;
    return fmt::format("{} comes before {}, which another column does not show",
                       blocks[i - 1].file.path, blocks[i].file.path);
  }
  return std::nullopt;
}

/// Two columns with the same number of rows are paired row by row, so their files must be in the
/// same order. If the files' names or row counts suggest that they are not, this returns why.
std::optional<std::string> why_not_paired(const std::vector<RowBlock>& one,
                                          const std::vector<RowBlock>& other) {
  if (one.size() != other.size()) {
    const auto reason = why_out_of_order(one);
    return reason ? reason : why_out_of_order(other);
  }
  const std::vector<std::string> parts = distinct_parts_of(one);
  const std::vector<std::string> other_parts = distinct_parts_of(other);
  const std::set<std::string> known(parts.begin(), parts.end());
  const bool are_named_alike = std::ranges::any_of(
      other_parts, [&](const std::string& part) { return known.contains(part); });
  for (std::size_t i = 0; i < one.size(); ++i) {
    if (one[i].rows == other[i].rows && (!are_named_alike || parts[i] == other_parts[i])) continue;
    return fmt::format("{} ({} rows) is paired with {} ({} rows)", one[i].file.path, one[i].rows,
                       other[i].file.path, other[i].rows);
  }
  return std::nullopt;
}

class NpySource final : public RowSource {
 public:
  NpySource(Npy spec, const Limits& limits)
      : RowSource(spec.columns.empty() ? "" : first_of(spec.columns.begin()->second), spec, limits),
        spec_(std::move(spec)) {}

 protected:
  Rows find_rows(Progress& progress, Omissions& omissions) override {
    if (spec_.columns.empty()) {
      throw PipelineError(R"(source.columns: it is empty; expected {"name": "file.npy"})");
    }
    Rows rows;
    for (const auto& [name, paths] : spec_.columns) {
      add_column(name, paths, progress, omissions, rows);
      const std::uint64_t count = rows_in(rows.blocks.back());
      const std::uint64_t expected = rows_in(rows.blocks.front());
      if (count == 0) {
        throw PipelineError(
            fmt::format("source.columns.{}: {} has no rows", name, first_of(paths)));
      }
      if (count != expected) {
        throw PipelineError(fmt::format(R"(source.columns: "{}" has {} rows, and "{}" has {})",
                                        rows.catalog.schema.front().name, expected, name, count));
      }
      if (const auto doubt = why_not_paired(rows.blocks.front(), rows.blocks.back());
          doubt && rows.blocks.size() > 1) {
        omissions.suspect(suspicion::kPairing,
                          *doubt + "; list the files in order, as {0..11} does");
      }
    }
    return rows;
  }

 private:
  void add_column(const std::string& name, const Paths& paths, Progress& progress,
                  Omissions& omissions, Rows& rows) {
    const std::string key = "columns." + name;
    std::vector<DataFile> files = find_files(key, paths, progress, omissions);
    std::vector<ArrayFile> arrays(files.size());
    for_each_file(key, files, progress, [&](std::size_t i, const Advance& advance) {
      arrays[i] = read(inflated_if_gzip(files[i], limits(), advance), name, advance);
    });

    const Column& column = rows.catalog.schema.emplace_back(arrays[0].column);
    std::vector<RowBlock>& blocks = rows.blocks.emplace_back();
    std::vector<StoredRows> stored;
    for (const ArrayFile& array : arrays) {
      const RowBlock& block = blocks.emplace_back(array.block);
      if (array.column.dtype != column.dtype || array.column.shape != column.shape) {
        throw PipelineError(fmt::format("source.{}: the rows of {} are {}, and those of {} are {}",
                                        key, files[0].path, type_of(column), block.file.path,
                                        type_of(array.column)));
      }
      if (block.rows == 0) omissions.note(omission::kEmpty, block.file.path + " has no rows");
      note_bytes_after(block.file.path, array.bytes_after, omissions);
      stored.push_back({block.file, block.offset, block.rows, block.stride});
      rows.labels.insert(rows.labels.end(), array.labels.begin(), array.labels.end());
    }
    const bool is_scalar = column.shape.elements() == 1;
    const RowKind kind = is_scalar ? RowKind::label : RowKind::array;
    look_for_zero_runs(key, stored, kind, progress.advance(), omissions);
    std::uint64_t bytes = 0;
    for (const StoredRows& part : stored) bytes += part.rows * part.row_bytes;
    if (is_scalar || bytes <= kMostHashed)
      add_values(key, stored, progress.advance(), rows.content);
  }

  [[nodiscard]] ArrayFile read(const DataFile& file, const std::string& name,
                               const Advance& advance) const {
    ByteReader reader(file, advance);
    const StoredArray array = read_npy_header(reader);
    ArrayFile found{array.column(name), array.rows(file, limits(), advance),
                    array.bytes_after(reader)};
    if (name == "label" && array.type.is_integer() && found.column.shape.elements() == 1) {
      found.labels = array.labels(reader);
    }
    return found;
  }

  Npy spec_;
};

}  // namespace

const SourceKind<Npy> kinds::kNpy{
    .summary = "NumPy files, of which a sample is one row of each.",
    .open = open_as<NpySource>,
};

}  // namespace stoker
