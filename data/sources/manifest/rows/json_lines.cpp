// Cuts objects of JSON into cells. Strings are decoded. Other values keep their text, to be read
// once their column's type is known.

#include "base/text/characters.hpp"
#include "base/text/json_path.hpp"
#include "base/text/text.hpp"
#include "data/sources/manifest/rows/manifest_text.hpp"

namespace stoker {
namespace {

bool starts_comment(std::string_view text) {
  return text.starts_with("//") || text.starts_with('#');
}

class JsonRows {
 public:
  JsonRows(ManifestText& text, std::string_view start, Table& table)
      : text_(text), rest_(start), table_(table) {}

  void read(const Advance& advance) {
    const bool in_list = skip('[');
    while (in_list ? !skip(']') : skip_ignored()) {
      if (!rest_.starts_with('{'))
        refuse_here(line_, in_list ? R"(an object or "]")" : "an object");
      add_row();
      skip(',');
      if (table_.lines.size() % 4096 == 0) advance(0);
    }
    if (skip_ignored()) refuse_here(line_, "the end of the file");
  }

 private:
  void add_row() {
    const std::uint64_t line = line_;
    bool is_valid = object_.read(rest_);
    while (!is_valid && object_.size == rest_.size() && text_.may_extend()) {
      text_.extend(rest_);
      is_valid = object_.read(rest_);
    }
    rest_.remove_prefix(object_.size);
    line_ += object_.breaks;
    if (!is_valid) refuse_here(line, object_.expected);

    for (std::size_t place = 0; const auto& [key, value] : object_.members) {
      Cells& cells = column_for(key.decoded(room_), place++, line);
      if (cells.size() > table_.lines.size()) {
        refuse_line(line, fmt::format("the key {} appears twice", shown(cells.name)));
      }
      if (value.kind == JsonText::Kind::null) {
        cells.add("", Cells::Mark::missing);
        continue;
      }
      using Form = CellReference::Form;
      text_.add_cell(
          cells, value.decoded(room_),
          value.kind == JsonText::Kind::string ? Cells::Mark::string : Cells::Mark::plain,
          value.written, value.has_escapes ? Form::json_escapes : Form::verbatim);
    }
    for (const std::string& path : table_.nested) add_nested(path, line);
    table_.end_row(line);
  }

  void add_nested(std::string_view path, std::uint64_t line) {
    const std::optional<JsonText> one = value_at(object_, path);
    const std::optional<std::string> several = one ? std::nullopt : values_at(object_, path);
    if (one ? one->kind == JsonText::Kind::null : !several) return;
    Cells& cells = table_.columns[table_.find_or_add_column(path, line)];
    if (cells.size() > table_.lines.size()) return;  // It is a key with a dot of its own.
    const JsonText value = one ? *one : JsonText{*several};
    cells.add(value.decoded(room_),
              value.kind == JsonText::Kind::string ? Cells::Mark::string : Cells::Mark::plain);
  }

  /// A key is usually in the same place on every line.
  Cells& column_for(std::string_view name, std::size_t place, std::uint64_t line) {
    std::vector<Cells>& columns = table_.columns;
    const bool is_there = place < columns.size() && columns[place].name == name;
    return columns[is_there ? place : table_.find_or_add_column(name, line)];
  }

  /// Skips blanks, comments, and the byte-order marks of concatenated files. False at the end.
  bool skip_ignored() {
    while (!rest_.empty() || text_.extend(rest_)) {
      const char c = rest_.front();
      if (c == '{') return true;
      if (c == '\n' || c == '\r' || starts_comment(rest_)) {
        const std::size_t before = rest_.size();
        const std::size_t length = take_line(rest_).size();
        if (length < before) ++line_;
      } else if (rest_.starts_with(kUtf8Mark)) {
        rest_.remove_prefix(kUtf8Mark.size());
      } else if (is_space(c)) {
        rest_.remove_prefix(1);
      } else {
        return true;
      }
    }
    return false;
  }

  bool skip(char c) {
    if (!skip_ignored() || rest_.front() != c) return false;
    rest_.remove_prefix(1);
    return true;
  }

  /// A truncated line is noticed only on a later line, so this names both.
  [[noreturn]] void refuse_here(std::uint64_t row_line, std::string_view expected) {
    std::string found = "the end of the file";
    if (!rest_.empty()) {
      const std::string_view text = take_line(rest_);
      found = text.empty() ? "the end of the line" : shown(text);
    }
    const std::string later = line_ == row_line ? "" : fmt::format(" on line {}", line_);
    refuse_line(row_line,
                fmt::format("not valid JSON{}: expected {}, found {}", later, expected, found));
  }

  ManifestText& text_;
  std::string_view rest_;
  Table& table_;
  std::uint64_t line_ = 1;  ///< Of the start of `rest_`.
  JsonObject object_;
  std::string room_;
};

}  // namespace

std::optional<bool> looks_like_json(std::string_view text) {
  for (text = trimmed(text); starts_comment(text); text = trimmed(text)) take_line(text);
  if (text.starts_with('[')) text = trimmed(text.substr(1));
  return text.empty() ? std::nullopt : std::optional(text.starts_with('{'));
}

void read_json_lines(ManifestText& text, std::string_view start, Table& table,
                     const Advance& advance) {
  JsonRows(text, start, table).read(advance);
}

}  // namespace stoker
