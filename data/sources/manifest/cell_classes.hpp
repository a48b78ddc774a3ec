#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "data/sources/manifest/rows/table.hpp"

namespace stoker {

/// A column of cells, read as names of classes or as lists of them.
struct CellClasses {
  /// What the pipeline says about the column.
  struct Keys {
    /// The classes that the pipeline lists. If null, they are the names found in the column, sorted
    /// by value if all are whole numbers, and otherwise by their bytes.
    const std::vector<std::string>* given = nullptr;

    /// The pipeline's key for `given`, for messages.
    std::string_view given_at{};
    std::optional<std::string_view> separator{};
  };

  /// Throws BadData for a name that is not among the given classes. If none are given, it throws if
  /// those found look like a mistake.
  static CellClasses read(const Cells& cells, const RowLines& lines, const Keys& keys,
                          const Advance& advance);

  void drop(const RowMask& rows);

  [[nodiscard]] bool has_lists() const { return !ends.empty(); }

  std::vector<std::string> names;

  /// Indices into `names`: one for each row, or any number if it has lists. A row without a value
  /// has a single `Index::kNoLabel`.
  Spill<std::int32_t> labels;

  /// Only if it has lists: where each row's labels end.
  Spill<std::uint64_t> ends;
};

}  // namespace stoker
