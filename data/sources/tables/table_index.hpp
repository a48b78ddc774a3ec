#pragma once

// The index of a table. Its groups of samples are the files. For each column that the pipeline may
// read, it has an entry for every row group, and the chunks that were made while listing. It may
// have been stored by anyone, so a reader checks what it finds there.

#include "data/sources/source.hpp"
#include "data/sources/tables/table_spec.hpp"
#include "data/storage/file_set.hpp"

namespace stoker::table_index {

/// A row group or a record batch that has rows.
struct Group {
  std::int64_t first = 0;  ///< Its first sample.
  std::int64_t rows = 0;
  std::uint32_t file = 0;
  std::uint32_t number = 0;  ///< In its file.
};

struct ColumnFacts {
  static constexpr std::uint32_t kNone = UINT32_MAX;

  /// As `JoinedColumn::paths`.
  std::uint32_t paths = kNone;

  /// The number of extents that each cell starts with.
  std::uint32_t shape_rank = 0;
};

struct ChunkEntry {
  /// The `Chunk` in the column's table of those. If it is empty, the chunk is yet to be decoded.
  std::uint64_t begin = 0;
  std::uint64_t size = 0;

  std::uint64_t leaf = 0;
  ChunkRange range{};
};

constexpr std::size_t kGroups = FileSet::kTables;
constexpr std::size_t kColumnFacts = kGroups + 1;

/// This table is empty for a column that the pipeline does not read.
constexpr std::size_t entries_of(std::size_t column) { return kColumnFacts + 1 + (2 * column); }
constexpr std::size_t chunks_of(std::size_t column) { return entries_of(column) + 1; }

/// As `Source::list`. If `use` is empty, it reads only the files' metadata.
std::vector<std::uint8_t> list(const TableSpec& spec, const ColumnUse& use, const Limits& limits,
                               const Listings& listings, const std::function<void()>& alive);

}  // namespace stoker::table_index
