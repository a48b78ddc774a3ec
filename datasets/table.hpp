#pragma once

// A manifest as cells of text, whatever its syntax. All of it throws BadData, with a line number.

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "datasets/byte_reader.hpp"

namespace stoker {

struct Cells {
  /// `missing` is JSON's null, a key that a line lacks, or a cell past the end of a short row.
  /// `string` is JSON's, which says that it is no number.
  enum class Mark : std::uint8_t { plain, string, missing };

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

  std::string name;
  std::string text{};
  std::vector<std::uint64_t> ends{};
  std::vector<Mark> marks{};
};

struct Table {
  /// The rows so far lack it.
  Cells& add_column(std::string name, std::uint64_t line);

  /// Ends a row that began on that line. The columns that were given no cell lack it.
  void end_row(std::uint64_t line);

  /// Each has a cell for every row.
  std::vector<Cells> columns;

  /// Of each row, from 1.
  std::vector<std::uint64_t> lines;

  /// It had no header, and its columns are `path` and perhaps `label`.
  bool is_file_list = false;

  /// As spreadsheets save tables where a comma is the decimal mark.
  bool has_semicolons = false;

  /// The bytes of the text. They bound the number of missing cells.
  std::uint64_t text_bytes = 0;

  /// 0 if it has no header.
  std::uint64_t header_line = 0;

  /// Of what was left out or guessed.
  std::vector<std::string> warnings{};
};

/// The file as UTF-8, from that, UTF-16 or Windows-1252. It adds a warning where it had to guess.
std::string read_text(ByteReader& reader, std::vector<std::string>& warnings);

/// JSON Lines, or a JSON list of objects.
bool looks_like_json(std::string_view text);
Table read_json_lines(std::string_view text, const Advance& advance);

/// CSV, TSV or `file label` lines. `known` names columns that the header must have.
Table read_delimited(std::string_view text, const std::vector<std::string>& known,
                     const Advance& advance);

[[noreturn]] void refuse_line(std::uint64_t line, std::string_view problem);

}  // namespace stoker
