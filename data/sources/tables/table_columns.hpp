#pragma once

// Joins the leaves of a table's files into the source's columns.

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "data/sources/source.hpp"
#include "data/sources/tables/table_file.hpp"
#include "data/sources/tables/table_paths.hpp"

namespace stoker {

struct TablePart {
  std::string name;  ///< The file's path, for messages.

  /// Only its leaves and features. Files that have the same share them.
  std::shared_ptr<const TableOutline> outline;

  TablePaths::Partitions partitions;
};

struct JoinedColumn {
  /// In `leaves`, for a file that lacks the column or has only nulls in it.
  static constexpr std::int32_t kAbsent = -1;

  enum class Use : std::uint8_t {
    none,
    seldom,  ///< It may be read, but is not worth a scan of the files.
    always,
  };

  /// The type that the files have in common.
  Leaf type;

  /// The leaf's number in each file.
  std::vector<std::int32_t> leaves;

  /// Where a file lacks the column, the bytes that the name of its folder gives to all its rows.
  /// Empty unless the column is a partition.
  std::vector<std::optional<std::string>> constants{};

  /// For an image or audio struct, the column with the file to read where it has no bytes.
  std::optional<std::size_t> paths{};

  /// Set if its text names classes, which it gives as int64. Empty means those that are found.
  std::optional<ClassNames> text_classes{};

  Use use = Use::none;
  bool is_ordered_by = false;
  std::uint32_t classes = 0;  ///< As in `Column`.
};

struct JoinedColumns {
  std::vector<JoinedColumn> columns;
  std::vector<std::string> classes{};

  /// The column of each sample's class, if the pipeline uses it.
  std::optional<std::size_t> label{};

  /// About the columns that were left out, since they cannot be read.
  std::vector<std::string> notes{};
};

/// If `use` is empty, any column may be read. Throws PipelineError for a column that is used and
/// cannot be read, such as one whose type differs between the files.
JoinedColumns join_columns(std::span<const TablePart> parts, const ColumnUse& use);

}  // namespace stoker
