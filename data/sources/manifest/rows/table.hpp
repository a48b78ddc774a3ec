#pragma once

// Manifests as cells of text, whatever their syntax. Errors are BadData, with a line number.

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "data/sources/manifest/rows/cells.hpp"
#include "data/storage/omissions.hpp"
#include "data/storage/progress.hpp"
#include "stoker/sources.hpp"

namespace stoker {

class ManifestText;

/// Where each row of a table comes from.
struct RowLines {
  [[nodiscard]] std::size_t size() const { return numbers.size(); }
  [[nodiscard]] std::size_t file_of(std::size_t row) const;

  /// As in "a.csv, line 4".
  [[nodiscard]] std::string place(std::size_t row) const;

  /// The same, without the file if there is only one.
  [[nodiscard]] std::string name(std::size_t row) const;

  [[noreturn]] void refuse(std::size_t row, std::string_view problem) const;

  /// The line on which each row begins in its file, counted from 1.
  Spill<std::uint64_t> numbers{};

  /// Each file's path and first row.
  std::vector<std::string> paths{};
  std::vector<std::size_t> starts{};

  /// What `numbers` count, for messages.
  std::string_view unit = "line";
};

struct Table {
  /// Returns the column's number. In a new column, the cells of the earlier rows are missing.
  std::size_t find_or_add_column(std::string_view name, std::uint64_t line);

  /// Call this before the rows of a file that is not JSON, with its columns. All such files must
  /// have the same, since one that has lost its header would otherwise lose a row as well.
  void begin_columns(std::vector<std::string> names, bool of_file_list, std::uint64_t line);

  /// Ends the row that began on `line`. Columns that got no cell get a missing one.
  void end_row(std::uint64_t line);

  /// Each has a cell for every row.
  std::vector<Cells> columns{};
  RowLines lines{};

  /// Lets columns hold references, unless it is null, or they are among `kept`.
  CellFiles* files = nullptr;
  std::vector<std::string> kept{};

  /// It had no header, and its columns are `path` and perhaps `label`.
  bool is_file_list = false;

  /// Its delimiter is ";", which spreadsheets use where the decimal mark is a comma.
  bool has_semicolons = false;

  /// The size of the text, which limits the number of missing cells, and so the room that they
  /// take.
  std::uint64_t text_bytes = 0;

  /// 0 if it has no header.
  std::uint64_t header_line = 0;

  std::map<std::string, std::size_t, std::less<>> column_numbers{};
  std::optional<std::vector<std::string>> first_header{};  ///< Sorted.
};

/// What every step of reading a manifest works with.
struct ManifestReading {
  const Manifest& spec;
  Omissions& omissions;
  const Advance& advance;

  /// The file whose text is being read.
  std::string_view path{};

  /// Notes something that is left out at this line.
  void omit(std::string_view kind, std::uint64_t line, std::string_view what) const;

  /// Notes a skipped line that starts with "#" as an omission, unless it is clearly a comment.
  void omit_comment(std::uint64_t line, std::string_view comment) const;
};

/// Adds the rows of one of the source's files. Throws BadData, IoFault or PipelineError.
void read_rows(const DataFile& file, Table& table, const ManifestReading& reading);

/// Whether it is JSON Lines, or a JSON list of objects. Nullopt if more text is needed to tell.
std::optional<bool> looks_like_json(std::string_view text);

// These three read the rest of `text`, of which `start` is all that it has given so far.

void read_json_lines(ManifestText& text, std::string_view start, Table& table,
                     const Advance& advance);

/// CSV, TSV or `file label` lines.
void read_delimited(ManifestText& text, std::string_view start, Table& table,
                    const ManifestReading& reading);

void read_list(ManifestText& text, std::string_view start, Table& table,
               const ManifestReading& reading);

/// Whether text ends in a suffix that files of samples often have.
bool has_file_suffix(std::string_view text);

/// Whether any word in the text has such a suffix.
bool names_file(std::string_view text);

[[noreturn]] void refuse_line(std::uint64_t line, std::string_view problem);

/// How many of the first lines look like `file label`, or 0 if fewer than half do.
std::size_t count_list_lines(std::string_view text);

}  // namespace stoker
