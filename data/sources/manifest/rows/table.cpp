#include "data/sources/manifest/rows/table.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <utility>

#include "base/system/faults.hpp"
#include "base/text/characters.hpp"
#include "base/text/text.hpp"
#include "base/text/url.hpp"
#include "data/sources/manifest/rows/manifest_text.hpp"

namespace stoker {
namespace {

constexpr std::size_t kMostColumns = 4096;

void require_dense(const Table& table, std::uint64_t line) {
  if (table.columns.size() * table.lines.size() <= (2 * table.text_bytes) + 65536) return;
  refuse_line(line,
              "nearly all cells are missing; the rows of a manifest should share their columns");
}

}  // namespace

std::size_t RowLines::file_of(std::size_t row) const {
  return to_size(std::ranges::upper_bound(starts, row) - starts.begin() - 1);
}

std::string RowLines::place(std::size_t row) const {
  return fmt::format("{}, {} {}", paths[file_of(row)], unit, numbers[row]);
}

std::string RowLines::name(std::size_t row) const {
  return paths.size() > 1 ? place(row) : fmt::format("{} {}", unit, numbers[row]);
}

void RowLines::refuse(std::size_t row, std::string_view problem) const {
  throw BadData(fmt::format("{}: {}", name(row), problem));
}

std::size_t Table::find_or_add_column(std::string_view name, std::uint64_t line) {
  if (const auto found = column_numbers.find(name); found != column_numbers.end()) {
    return found->second;
  }
  if (columns.size() == kMostColumns) {
    refuse_line(line, fmt::format("there are more than the limit of {} columns", kMostColumns));
  }
  column_numbers.emplace(name, columns.size());
  Cells& column = columns.emplace_back(Cells{std::string(name)});
  require_dense(*this, line);
  const auto is_this = [&](const std::string& other) {
    return column_named({{column.name}}, other) == 0;
  };
  if (!is_file_list && std::ranges::none_of(kept, is_this)) column.files = files;
  column.ends.resize(lines.size());
  column.marks.resize(lines.size(), Cells::Mark::missing);
  return columns.size() - 1;
}

void Table::begin_columns(std::vector<std::string> names, bool of_file_list, std::uint64_t line) {
  std::ranges::sort(names);
  if (const auto twice = std::ranges::adjacent_find(names); twice != names.end()) {
    refuse_line(line, fmt::format("the header has {} twice", shown(*twice)));
  }
  if (!first_header) {
    first_header = std::move(names);
    is_file_list = of_file_list;
    header_line = of_file_list ? 0 : line;
    return;
  }
  if (names == *first_header && of_file_list == is_file_list) return;
  const auto describe = [](const std::vector<std::string>& header, bool is_list) {
    const std::vector<std::string_view> views(header.begin(), header.end());
    return fmt::format("{}the columns {:.200}", is_list ? "no header and " : "",
                       list_of(views, "and"));
  };
  refuse_line(line,
              fmt::format("it has {}, and an earlier file has {} (give each the same header)",
                          describe(names, of_file_list), describe(*first_header, is_file_list)));
}

void Table::end_row(std::uint64_t line) {
  lines.numbers.push_back(line);
  require_dense(*this, line);
  for (Cells& column : columns) {
    if (column.size() < lines.size()) column.add("", Cells::Mark::missing);
  }
}

void read_rows(const DataFile& file, Table& table, const ManifestReading& reading) {
  ManifestText text(file, table.lines.paths.size(), reading);
  table.lines.paths.push_back(file.path);
  table.lines.starts.push_back(table.lines.size());
  std::string_view start;
  std::optional<bool> is_json;
  while (!is_json && text.extend(start))
    is_json = !reading.spec.delimiter ? looks_like_json(start) : false;
  if (is_json == true) {
    read_json_lines(text, start, table, reading.advance);
  } else {
    read_delimited(text, start, table, reading);
  }
}

void ManifestReading::omit(std::string_view kind, std::uint64_t line, std::string_view what) const {
  omissions.note(kind, fmt::format("{}, line {}: {}", path, line, what));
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
  if (is_url(text)) text = UrlParts(text).path;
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
