// Manifests with a file and a label on each line, and blanks between the two.

#include "data/sources/manifest/rows/table.hpp"

#include <algorithm>
#include <optional>
#include <utility>

#include "base/text/characters.hpp"
#include "base/text/parse.hpp"
#include "base/text/text.hpp"
#include "data/sources/manifest/rows/manifest_text.hpp"
#include "data/sources/manifest/rows/table_layout.hpp"

namespace stoker {
namespace {

struct FileAndLabel {
  std::string_view file;
  std::string_view label;
};

/// Both the file and the label may contain blanks. The file's name ends at a known suffix, at its
/// closing quote, or else before a final number.
std::optional<FileAndLabel> split_list_line(std::string_view line) {
  if (line.starts_with('#')) return std::nullopt;
  const auto split = [&](std::size_t at) {
    return FileAndLabel{trimmed(line.substr(0, at)), trimmed(line.substr(at))};
  };
  const std::size_t last = line.find_last_of(" \t");
  if (last == kNotFound) return std::nullopt;
  for (std::size_t at = last; at > 0; --at) {
    if (is_space(line[at]) && has_file_suffix(line.substr(0, at))) return split(at);
  }
  if (line.starts_with('"') && line.find("\" ") != kNotFound) {
    const std::size_t quote = line.find("\" ");
    return FileAndLabel{line.substr(1, std::max<std::size_t>(quote, 1) - 1),
                        trimmed(line.substr(quote + 1))};
  }
  if (parse_number<std::int64_t>(line.substr(last + 1))) return split(last);
  return std::nullopt;
}

}  // namespace

std::size_t count_list_lines(std::string_view text) {
  std::size_t count = 0;
  std::size_t seen = 0;
  while (seen < kSampleRows && !text.empty()) {
    const std::string_view line = trimmed(take_line(text));
    if (line.empty() || line.starts_with('#')) continue;
    ++seen;
    const auto parts = split_list_line(line);
    if (!parts || parts->label.find_first_of(kDelimiters) == 0) continue;
    if (has_file_suffix(parts->file) || line.find_first_of(kDelimiters) == kNotFound) ++count;
  }
  return 2 * count >= seen ? count : 0;
}

void read_list(ManifestText& text, std::string_view start, Table& table,
               const ManifestReading& reading) {
  table.begin_columns({"path", "label"}, /*of_file_list=*/true, 1);
  const std::size_t files = table.find_or_add_column("path", 1);
  const std::size_t labels = table.find_or_add_column("label", 1);
  const std::size_t first_row = table.lines.size();
  std::string_view rest = start;
  for (std::uint64_t number = 1; !rest.empty() || text.extend(rest); ++number) {
    if (number % 4096 == 0) reading.advance(0);
    const std::string_view line = trimmed(take_line(rest));
    if (line.empty()) continue;
    const auto parts = split_list_line(line);
    const bool is_title = !parts && table.lines.size() == first_row && !names_file(line);
    if (is_title || std::cmp_less_equal(number, reading.spec.header.value_or(0))) continue;
    if (line.starts_with('#')) {
      reading.omit_comment(number, line);
      continue;
    }
    if (!parts) refuse_line(number, "expected a file and a label, found " + shown(line));
    table.columns[files].add(parts->file);
    table.columns[labels].add(parts->label);
    table.end_row(number);
  }
}

}  // namespace stoker
