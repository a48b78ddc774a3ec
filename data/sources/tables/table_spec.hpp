#pragma once

#include "data/sources/tables/table_file.hpp"
#include "stoker/sources.hpp"

namespace stoker {

/// The arguments of `Parquet` or `Arrow`, which are the same.
struct TableSpec : Parquet {
  TableFormat format = TableFormat::parquet;

  /// The column of text that gives each sample its class, or "" if the pipeline names none.
  [[nodiscard]] std::string label_column() const {
    return !labels.empty() ? labels.front() : classes.empty() ? "" : "label";
  }
};

}  // namespace stoker
