#pragma once

// Stores the columns of a manifest in its index, once their types are known.

#include "data/sources/manifest/cell_classes.hpp"
#include "data/sources/manifest/cell_numbers.hpp"
#include "pipeline/index/index.hpp"

namespace stoker::manifest_index {

/// Sets one column's type and tables, and adds its values to the digest of the content. That digest
/// does not depend on how the file spells them.
class ColumnWriter {
 public:
  /// `is_label` says that this column gives each sample its class.
  /// `content` is null if the values are to be in no digest.
  ColumnWriter(IndexBuilder& index, Hash* content, Catalog& catalog, std::size_t column,
               bool is_label, const Advance& advance)
      : index_(index),
        content_(content),
        catalog_(catalog),
        column_(column),
        is_label_(is_label),
        advance_(advance) {}

  void write_text(Cells cells);
  void write_files(Cells names);
  void write_numbers(CellNumbers numbers);
  void write_classes(CellClasses classes);

 private:
  void write_lists(CellClasses classes);
  void write_values(const CellNumbers& numbers);
  void write_lengths(Spill<std::int32_t> lengths);
  void write_flaws(CellFlaws flaws);

  /// Adds the bits of each number to the digest.
  template <class T>
  void digest(const Spill<T>& numbers);

  IndexBuilder& index_;
  Hash* content_;
  Catalog& catalog_;
  std::size_t column_;
  bool is_label_;
  const Advance& advance_;
};

/// Adds a column's cells to the fingerprint. Unquoted cells are trimmed, and CSV's line ends become
/// "\n". Saved states hold the result, so this must not change.
void add_to_fingerprint(const Cells& cells, Hash& fingerprint, const Advance& advance);

}  // namespace stoker::manifest_index
