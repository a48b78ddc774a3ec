#pragma once

// A manifest as cells of text, whatever its syntax. Errors are BadData, with a line number.

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>
#include "data/storage/byte_reader.hpp"
#include "data/storage/omissions.hpp"
#include "data/storage/progress.hpp"
#include "stoker/sources.hpp"

namespace stoker {

/// A flag for each row of a table. Empty means that none is set.
using RowMask = std::vector<bool>;

/// A column. Its cells keep the blanks at their ends until its type is known.
struct Cells {
  enum class Mark : std::uint8_t {
    plain,
    quoted,   ///< It stood between quotes, and would have read the same without them.
    escaped,  ///< It stood between quotes, and holds a separator, a quote or a line end.
    string,   ///< A JSON string, which is evidence that its column is not numbers.
    missing,  ///< JSON's null, a key that a line lacks, or a cell past the end of a short row.
  };

  void add(std::string_view cell, Mark mark = Mark::plain) {
    text += cell;
    ends.push_back(text.size());
    marks.push_back(mark);
  }

  [[nodiscard]] std::size_t size() const { return ends.size(); }
  [[nodiscard]] std::string_view operator[](std::size_t row) const {
    const std::size_t begin = row == 0 ? 0 : ends[row - 1];
    return std::string_view(text).substr(begin, ends[row] - begin);
  }

  void drop(const RowMask& rows);

  /// Applies `blank_before`, `blank_after` and `keeps_quotes`, once the column is known to be text.
  void finish_as_text();

  std::string name;
  std::string text{};
  std::vector<std::uint64_t> ends{};
  std::vector<Mark> marks{};

  /// Whether a blank at that end of a plain cell is part of the separator.
  bool blank_before = false;
  bool blank_after = false;

  /// Whether the quotes around a `quoted` cell are part of its text.
  bool keeps_quotes = false;
};

struct Table {
  /// Adds a column, whose cells in the earlier rows are missing.
  Cells& add_column(std::string name, std::uint64_t line);

  /// Ends the row that began on `line`. Columns that got no cell get a missing one.
  void end_row(std::uint64_t line);

  /// Each has a cell for every row.
  std::vector<Cells> columns;

  /// The line on which each row begins, counted from 1.
  std::vector<std::uint64_t> lines;

  /// It had no header, and its columns are `path` and perhaps `label`.
  bool is_file_list = false;

  /// Its delimiter is ";", which spreadsheets use where the decimal mark is a comma.
  bool has_semicolons = false;

  /// The size of the text, which limits the number of missing cells, and so the memory used.
  std::uint64_t text_bytes = 0;

  /// 0 if it has no header.
  std::uint64_t header_line = 0;
};

/// What every step of reading a manifest works with.
struct ManifestReading {
  const Manifest& spec;
  Omissions& omissions;
  const Advance& advance;

  /// Notes something that is left out at this line.
  void omit(std::string_view kind, std::uint64_t line, std::string_view what,
            std::uint64_t count = 1) const;

  /// Notes a skipped line that starts with "#" as an omission, unless it is clearly a comment.
  void omit_comment(std::uint64_t line, std::string_view comment) const;
};

/// JSON Lines, or a JSON list of objects.
bool looks_like_json(std::string_view text);
Table read_json_lines(std::string_view text, const Advance& advance);

/// CSV, TSV or `file label` lines.
Table read_delimited(std::string_view text, const ManifestReading& reading);

/// Whether text ends in a suffix that files of samples often have.
bool has_file_suffix(std::string_view text);

/// Whether any word in the text has such a suffix.
bool names_file(std::string_view text);

/// Erases the items of the rows that are set, from a vector that has one for each row.
template <class T>
void drop_rows(std::vector<T>& items, const RowMask& rows) {
  if (rows.empty()) return;
  std::size_t kept = 0;
  for (std::size_t row = 0; row < items.size(); ++row) {
    if (!rows[row]) items[kept++] = items[row];
  }
  items.resize(kept);
}

/// The same where a row has any number of items, and `ends` says where each row's end.
template <class Items>
void drop_rows(Items& items, std::vector<std::uint64_t>& ends, const RowMask& rows) {
  if (rows.empty()) return;
  std::size_t kept = 0;
  std::size_t at = 0;
  for (std::size_t row = 0; row < ends.size(); ++row) {
    for (; at < ends[row]; ++at) {
      if (!rows[row]) items[kept++] = items[at];
    }
    ends[row] = kept;
  }
  items.resize(kept);
  drop_rows(ends, rows);
}

[[noreturn]] void refuse_line(std::uint64_t line, std::string_view problem);

/// How many of the first lines look like `file label`, or 0 if fewer than half do.
std::size_t count_list_lines(std::string_view text);

Table read_list(std::string_view text, const ManifestReading& reading);

/// A manifest's whole file as UTF-8, with no zero byte. Throws BadData, IoFault or PipelineError.
std::string read_manifest_text(ByteReader& reader, const ManifestReading& reading);

}  // namespace stoker
