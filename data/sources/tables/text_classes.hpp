#pragma once

#include <string>
#include <string_view>

#include "data/sources/class_names.hpp"
#include "data/sources/manifest/rows/table.hpp"
#include "data/sources/tables/chunk.hpp"

namespace stoker {

/// Turns a column of names into labels, by the rules of a manifest's `labels`. Throws BadData.
class TextClasses {
 public:
  explicit TextClasses(std::string column) : cells_{std::move(column)} {}

  void begin_file(std::string path);

  /// The chunk must hold its cells.
  void add(const Chunk& chunk);

  /// Gives `take` a chunk of int64 for each that was added, and returns the classes. Those are
  /// `given`, which the pipeline's key `given_at` has, unless that is empty.
  ClassNames finish(const ClassNames& given, std::string_view given_at, const Advance& advance,
                    const std::function<void(Bytes)>& take);

 private:
  Cells cells_;
  RowLines rows_{.unit = "row"};

  /// Where each chunk's rows end.
  Spill<std::uint64_t> ends_;
};

}  // namespace stoker
