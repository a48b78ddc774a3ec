#pragma once

#include <optional>
#include <vector>

#include "data/sources/tables/chunk.hpp"
#include "data/sources/tables/file_lister.hpp"
#include "data/sources/tables/table_columns.hpp"
#include "data/sources/tables/table_index.hpp"
#include "data/sources/tables/text_classes.hpp"

namespace stoker {

/// What listing found about one column in one file.
struct ScannedColumn {
  /// Scans as much of the file as the column's use asks for. Throws BadData and IoFault.
  static ScannedColumn of(const JoinedColumn& column, std::size_t file, const TableOutline& outline,
                          FileLister& lister);

  /// About what it adds to the index.
  [[nodiscard]] std::size_t bytes() const {
    return chunks.size() + bytes_of(lengths).size() +
           (sizes.size() * sizeof(table_index::ChunkEntry));
  }

  /// The groups' chunks, end to end, and the size of each.
  Spill<std::uint8_t> chunks;
  std::vector<std::uint64_t> sizes;

  Spill<std::int32_t> lengths;
  std::optional<Shape> shape;
};

/// Joins what was found about one column, file by file, into its part of the index.
class ColumnBuilder {
 public:
  /// `joined` and `advance` must outlive it.
  ColumnBuilder(const JoinedColumns& joined, std::size_t number, const Advance& advance);

  /// Throws BadData.
  void add(std::size_t file, const std::string& path, const TableOutline& outline,
           const ScannedColumn& found);

  /// Adds the column to the index and the catalog. Throws BadData.
  void finish(IndexBuilder& index, Catalog& catalog);

  [[nodiscard]] table_index::ColumnFacts facts() const;

 private:
  void add_chunk(Bytes chunk);
  void add_numbers(const Chunk& chunk);
  /// Returns their hash.
  std::uint32_t add_text_classes(Catalog& catalog);
  [[nodiscard]] Column type() const;

  const JoinedColumn& column_;
  std::size_t number_;
  const Advance& advance_;
  bool gives_labels_;
  bool gives_values_;
  double classes_;

  TextClasses text_classes_;
  Shape shape_;
  Spill<table_index::ChunkEntry> entries_;
  Spill<std::uint8_t> chunks_;
  Spill<std::int32_t> labels_;
  Spill<double> values_;
  Spill<std::int32_t> lengths_;
};

}  // namespace stoker
