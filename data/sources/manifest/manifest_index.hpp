#pragma once

// A manifest is read whole when it is listed, and its cells are kept in the index.

#include <vector>

#include "data/sources/manifest/rows/table.hpp"
#include "pipeline/index/index.hpp"

namespace stoker::manifest_index {

/// The tables that each column has in the index.
enum class Part : std::uint8_t {
  data,      ///< The values, one after another.
  ends,      ///< Where each row's value ends in `data`, unless the column is scalar.
  flaws,     ///< A `Flaw` for each row without a value, sorted by row.
  problems,  ///< Their messages.
  folder,    ///< Only in a column of files: where relative names start, with a slash.
  hot,       ///< Not empty if the column is multi-hot. Its `data` is then lists of int32 labels.
  count,
};

constexpr std::size_t table_of(std::size_t column, Part part) {
  return (column * static_cast<std::size_t>(Part::count)) + static_cast<std::size_t>(part);
}

/// A row that has no value in a column. Without a message, its cell is empty or missing.
struct Flaw {
  std::uint64_t row;
  std::uint64_t problem_begin;
  std::uint64_t problem_size;
};

/// Gives each column its type, and makes the index. Throws BadData or IoFault.
std::vector<std::uint8_t> build(Table table, const ManifestReading& reading);

}  // namespace stoker::manifest_index
