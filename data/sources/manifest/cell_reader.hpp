#pragma once

// Columns of cells in an index: those of a manifest, and the keys of a shard's JSON members. Stored
// listings hold this layout.

#include <map>
#include <string>
#include <vector>

#include "data/sources/value.hpp"
#include "data/storage/file_set.hpp"
#include "pipeline/index/index.hpp"

namespace stoker {

/// The tables that each such column has.
enum class CellPart : std::uint8_t {
  data,      ///< The values, one after another. Text may be a `CellReference`.
  ends,      ///< Where each row's value ends in `data`, unless the column is scalar.
  flaws,     ///< A `CellFlaw` for each row without a value, sorted by row.
  problems,  ///< Their messages.
  is_hot,    ///< Not empty if the column is multi-hot. Its `data` is then lists of int32 labels.
  count,
};

/// Tables with lower numbers are the source's own.
constexpr std::size_t kFirstCellTable = 8;

constexpr std::size_t table_of(std::size_t column, CellPart part) {
  return kFirstCellTable + (column * static_cast<std::size_t>(CellPart::count)) +
         static_cast<std::size_t>(part);
}

/// A row that has no value in a column. Without a message, its cell is empty or missing.
struct CellFlaw {
  std::uint64_t row;
  std::uint64_t problem_begin;
  std::uint64_t problem_size;
};

/// Does the work of `Source` for these columns. References are to the files of `files`.
class CellReader {
 public:
  explicit CellReader(FileSet& files) : files_(files) {}

  static bool has_part(const Index& index, std::size_t column, CellPart part) {
    return !index.items<std::uint8_t>(table_of(column, part)).empty();
  }
  static bool is_cells(const Index& index, std::size_t column) {
    return has_part(index, column, CellPart::data) || has_part(index, column, CellPart::ends);
  }

  static bool has(const Index& index, std::int64_t sample, std::size_t column);

  /// A cell as the index holds it. Throws BadData if it has a flaw.
  static Bytes stored(const Index& index, std::int64_t sample, std::size_t column);

  Value open(const Index& index, std::int64_t sample, std::size_t column);
  void hint(const Index& index, std::int64_t sample, std::size_t column);

 private:
  FileSet& files_;
  Buffer written_;

  // By column, for the sample that was opened last.
  std::map<std::size_t, std::vector<float>> flags_;
  std::map<std::size_t, std::string> decoded_;
};

}  // namespace stoker
