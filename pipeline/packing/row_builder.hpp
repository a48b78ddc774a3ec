#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "base/tensor/buffer.hpp"
#include "pipeline/packing/packed_columns.hpp"

namespace stoker {

/// Puts documents side by side in the columns of one packed row after another.
class RowBuilder {
 public:
  explicit RowBuilder(std::vector<PackedColumn> columns);

  [[nodiscard]] const std::vector<PackedColumn>& columns() const { return columns_; }

  /// Starts an empty row.
  void clear();

  /// Fills `out` with a document's bytes in the column of this number, as they are stored.
  using Read = std::function<void(std::size_t column, MutableBytes out)>;

  /// Appends a document, or a piece of one, of `length` positions. Throws what `read` throws, and
  /// LastingFault if the row has no room.
  void add(std::int32_t length, const Read& read);

  /// A column of `schema_of_rows`, with its padding. It is valid until the row is changed.
  Bytes finish(std::size_t column);

 private:
  std::vector<PackedColumn> columns_;
  std::size_t length_;
  std::vector<std::vector<std::uint8_t>> rows_;  ///< By column.
  std::vector<std::int64_t> positions_;
  std::vector<std::int32_t> segments_;
  std::vector<std::int32_t> documents_;  ///< Their lengths.
  std::size_t used_ = 0;
  Buffer stored_;
};

}  // namespace stoker
