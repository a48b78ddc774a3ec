#pragma once

#include <arrow/type_fwd.h>

#include <memory>
#include <string>
#include <vector>

#include "data/arrow/arrow_input.hpp"
#include "data/arrow/leaves.hpp"

namespace stoker {

/// Takes one leaf's cells out of the valid Arrow array of the field that it is in. The field's
/// structs have either all their members, or only the one on the way to the leaf.
class CellReader {
 public:
  CellReader(const LeafPath& path, std::shared_ptr<arrow::Array> field, ArrowInput& input);

  /// Returns false if `take` stopped it.
  bool give_all(const TableFile::TakeCell& take);

 private:
  struct Elements {
    std::int64_t begin = 0;
    std::int64_t count = 0;
  };

  Cell cell_at(std::int64_t row);
  Cell bad(std::string problem);

  /// Goes through structs and dictionaries to the next list or the leaf. False at a null.
  bool descend(std::size_t& level, std::int64_t& at) const;
  [[nodiscard]] Elements elements(std::size_t level, std::int64_t at) const;
  [[nodiscard]] std::string_view string_at(std::int64_t at) const;

  /// Appends a value that is not null. `axis` counts the lists around it. Returns its problem, or
  /// null.
  const char* add_numbers(std::size_t level, std::int64_t at, std::size_t axis);
  void add_from_leaf(Elements numbers);
  void add_json(std::size_t level, std::int64_t at);
  void add_stored(Bytes bytes);
  void add_made(Bytes bytes);

  const Leaf& leaf_;
  ArrowInput& input_;

  /// The field's array, then each array inside the one before it, down to the leaf's.
  std::vector<std::shared_ptr<arrow::Array>> levels_;

  // The current cell. It points into Arrow's memory for as long as its parts are adjacent there.
  Shape shape_;
  Bytes stored_;
  std::string made_;
};

}  // namespace stoker
