#pragma once

// Finds out how a table of text is laid out, from its first rows.

#include <optional>
#include <string_view>
#include <vector>

#include "data/sources/manifest/rows/csv_rows.hpp"
#include "pipeline/index/index.hpp"

namespace stoker {

constexpr std::size_t kSampleRows = 200;

/// The delimiters that are detected. If two fit equally well, the earlier is preferred.
constexpr std::string_view kDelimiters = "\t;,|";

struct TableLayout {
  /// '\n' for a single column, and ' ' for `file label` lines, which need no other member.
  char delimiter = '\n';

  /// The header, or the first row of a list of files.
  CsvRow first{};
  bool is_file_list = false;

  /// For each cell of a row: its column's name, which may be empty, and what it mostly holds.
  Schema names{};
  std::vector<CellKind> kinds{};
};

/// Returns nullopt if the text has no rows. Throws BadData if the layout is ambiguous, and
/// PipelineError for a bad `header` or `delimiter` in the pipeline.
std::optional<TableLayout> find_layout(std::string_view text, const ManifestReading& reading);

/// Whether any of its cells names a file.
bool is_file_row(const CsvRow& row);

}  // namespace stoker
