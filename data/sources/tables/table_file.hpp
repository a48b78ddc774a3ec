#pragma once

// The seam between the sources `parquet` and `arrow` and the module in data/arrow/, which alone
// links Apache Arrow. The module sees a file only as ranges of bytes, wherever the file is stored.

#include <cstdint>
#include <functional>
#include <memory>
#include <numeric>
#include <optional>
#include <string>
#include <vector>

#include "base/tensor/packing.hpp"
#include "pipeline/index/catalog.hpp"

namespace stoker {

enum class TableFormat : std::uint8_t { parquet, arrow };

/// A leaf of a file's schema: a column, or one member of a struct.
struct Leaf {
  enum class Kind : std::uint8_t { bytes, text, numbers, nulls, unreadable };

  /// The names of the structs that it is in, and its own, joined with dots.
  std::string name;
  Kind kind = Kind::bytes;

  /// For numbers. Each list around them is an axis, of `Column::kVaries` unless its size is fixed.
  DType dtype = DType::uint8;
  Shape shape{};

  /// The type in Arrow's words, for messages.
  std::string type{};

  [[nodiscard]] bool is_single_number() const { return kind == Kind::numbers && shape.rank == 0; }

  /// Whether the size of a cell is not enough to tell its shape.
  [[nodiscard]] bool has_varying_inner_axis() const {
    for (std::size_t axis = 1; axis < shape.rank; ++axis) {
      if (shape.extents[axis] == Column::kVaries) return true;
    }
    return false;
  }
};

/// A range of a file that holds a chunk, which is one leaf's cells in one group of rows. Its size
/// is 0 if the range is not known.
struct ChunkRange {
  std::uint64_t offset = 0;
  std::uint64_t size : 63 = 0;

  /// False if the file's metadata shows that the cells are compressed or encoded.
  std::uint64_t may_be_verbatim : 1 = 0;
};

/// What a file's metadata says.
struct TableOutline {
  std::vector<Leaf> leaves;

  /// The number of rows in each row group or record batch.
  std::vector<std::int64_t> groups;

  /// For each group, the range of each leaf.
  std::vector<ChunkRange> ranges;

  /// The JSON that Hugging Face keeps with the schema, or empty.
  std::string features;

  [[nodiscard]] std::int64_t rows() const {
    return std::accumulate(groups.begin(), groups.end(), std::int64_t{0});
  }
  [[nodiscard]] const ChunkRange& range(std::size_t group, std::size_t leaf) const {
    return ranges[(group * leaves.size()) + leaf];
  }
};

/// One row's value in one leaf.
struct Cell {
  enum class State : std::uint8_t { value, null, bad };

  State state = State::null;

  /// The value, or what is wrong with it.
  Bytes bytes{};

  /// Where these very bytes are in the file, if they are.
  std::optional<std::uint64_t> offset{};

  /// The leaf's shape, with this cell's extents in place of those that vary.
  Shape shape{};
};

/// Names one chunk of a file, by what the outline says about it.
struct ChunkPlace {
  std::size_t group = 0;
  std::size_t leaf = 0;
  std::int64_t rows = 0;
  ChunkRange range{};
};

/// A Parquet or Arrow file, open on one thread. It throws BadData for a damaged file, LastingFault
/// for one that this build of Arrow cannot read, and whatever its input throws.
class TableFile {
 public:
  struct Input {
    std::uint64_t size = 0;
    std::function<void(std::uint64_t offset, MutableBytes out)> read;
  };

  /// The cell is valid only during the call. Returning false stops the reading.
  using TakeCell = std::function<bool(const Cell&)>;

  virtual ~TableFile() = default;

  virtual TableOutline outline() = 0;

  /// Gives `take` exactly `place.rows` cells, in order, unless it stops or this throws.
  virtual void read(const ChunkPlace& place, const TakeCell& take) = 0;
};

/// The module's one exported symbol. Change its number with any change to this header.
#define STOKER_OPEN_TABLE stoker_open_table_1
using OpenTable = std::unique_ptr<TableFile> (*)(TableFormat, TableFile::Input);

}  // namespace stoker
