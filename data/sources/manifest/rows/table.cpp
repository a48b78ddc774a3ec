#include "data/sources/manifest/rows/table.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <utility>

#include "base/system/faults.hpp"
#include "base/text/characters.hpp"
#include "base/text/text.hpp"

namespace stoker {
namespace {

constexpr std::size_t kMostColumns = 4096;

void require_dense(const Table& table, std::uint64_t line) {
  if (table.columns.size() * table.lines.size() <= (2 * table.text_bytes) + 65536) return;
  refuse_line(line,
              "nearly all cells are missing; the rows of a manifest should share their columns");
}

}  // namespace

void Cells::drop(const RowMask& rows) {
  drop_rows(text, ends, rows);
  drop_rows(marks, rows);
}

void Cells::finish_as_text() {
  if (!blank_before && !blank_after && !keeps_quotes) return;
  Cells finished{name};
  finished.text.reserve(text.size());
  for (std::size_t row = 0; row < size(); ++row) {
    std::string_view cell = (*this)[row];
    if (marks[row] == Mark::quoted && keeps_quotes) {
      finished.add(fmt::format("\"{}\"", cell));
      continue;
    }
    if (marks[row] == Mark::plain) {
      if (blank_before && cell.starts_with(' ')) cell.remove_prefix(1);
      if (blank_after && cell.ends_with(' ')) cell.remove_suffix(1);
    }
    finished.add(cell, marks[row]);
  }
  *this = std::move(finished);
}

Cells& Table::add_column(std::string name, std::uint64_t line) {
  if (columns.size() == kMostColumns) {
    refuse_line(line, fmt::format("there are more than the limit of {} columns", kMostColumns));
  }
  Cells& column = columns.emplace_back(Cells{std::move(name)});
  require_dense(*this, line);
  column.ends.resize(lines.size());
  column.marks.resize(lines.size(), Cells::Mark::missing);
  return column;
}

void Table::end_row(std::uint64_t line) {
  lines.push_back(line);
  require_dense(*this, line);
  for (Cells& column : columns) {
    if (column.size() < lines.size()) column.add("", Cells::Mark::missing);
  }
}

void ManifestReading::omit(std::string_view kind, std::uint64_t line, std::string_view what,
                           std::uint64_t count) const {
  omissions.note(kind, fmt::format("{}, line {}: {}", spec.path.string(), line, what), count);
}

void ManifestReading::omit_comment(std::uint64_t line, std::string_view comment) const {
  // "# text" is clearly a comment, but "#text" may be a hashtag or a file's name.
  const std::size_t after = comment.find_first_not_of('#');
  const bool is_remark = after == kNotFound || is_space(comment[after]);
  if (is_remark && !names_file(comment)) return;
  omit(omission::kComments, line,
       shown(comment) + R"( may be a comment or data; write a file "#a" as "./#a")");
}

bool has_file_suffix(std::string_view text) {
  constexpr auto kSuffixes = std::to_array<std::string_view>(
      {"jpg",  "jpeg", "png", "webp", "bmp", "ppm", "pgm", "tif", "tiff", "gif",  "wav",
       "flac", "mp3",  "ogg", "mp4",  "npy", "npz", "pt",  "bin", "txt",  "json", "gz"});
  text = text.substr(text.size() - std::min<std::size_t>(text.size(), 5));
  const std::size_t dot = text.rfind('.');
  return dot != kNotFound && std::ranges::count(kSuffixes, lower_case(text.substr(dot + 1))) > 0;
}

bool names_file(std::string_view text) {
  return std::ranges::any_of(words_in(text), has_file_suffix);
}

void refuse_line(std::uint64_t line, std::string_view problem) {
  throw BadData(fmt::format("line {}: {}", line, problem));
}

}  // namespace stoker
