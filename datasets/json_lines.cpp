// Cuts objects of JSON into cells. Strings are decoded; other values keep their text, to be parsed
// once their column's type is known. So NaN and Infinity, which Python writes, pass too.

#include <fmt/core.h>

#include <charconv>
#include <map>

#include "core/text_file.hpp"
#include "datasets/characters.hpp"
#include "datasets/table.hpp"

namespace stoker {
namespace {

using Mark = Cells::Mark;

bool starts_comment(std::string_view text) {
  return text.starts_with("//") || text.starts_with('#');
}

class JsonRows {
 public:
  explicit JsonRows(std::string_view text) : rest_(text) { table_.text_bytes = text.size(); }

  Table read(const Advance& advance) {
    pass_comments();
    const bool in_list = skip("[");
    while (in_list ? !skip("]") : more()) {
      take_object();
      skip(",");
      pass_comments();
      if (table_.lines.size() % 256 == 0) advance(0);
    }
    if (more()) refuse("the end of the file");
    return std::move(table_);
  }

 private:
  /// Passes white space. Files that were joined may have a byte-order mark anywhere.
  bool more() {
    while (!rest_.empty() && (is_space(rest_[0]) || rest_.starts_with("\xef\xbb\xbf"))) {
      pass(is_space(rest_[0]) ? 1 : 3);
    }
    return !rest_.empty();
  }

  void pass_comments() {
    while (more() && starts_comment(rest_)) {
      take_line(rest_);
      ++line_;
    }
  }

  void pass(std::size_t bytes) {
    if (rest_[0] == '\n' || (rest_[0] == '\r' && !rest_.starts_with("\r\n"))) ++line_;
    rest_.remove_prefix(bytes);
  }

  bool skip(std::string_view word) {
    if (!more() || !rest_.starts_with(word)) return false;
    rest_.remove_prefix(word.size());
    return true;
  }

  void take_object() {
    more();
    row_line_ = line_;
    if (!skip("{")) refuse("an object");
    for (std::size_t place = 0; !skip("}"); ++place) {
      if (!skip("\"")) refuse("a key in double quotes");
      take_string();
      Cells& column = column_for(place);
      if (column.size() > table_.lines.size()) {
        refuse_line(line_, fmt::format("the key {} appears twice", shown(string_)));
      }
      if (!skip(":")) refuse("a colon");
      take_value(column);
      if (!skip(",") && !rest_.starts_with('}')) refuse("a comma or \"}\"");
    }
    table_.end_row(row_line_);
  }

  /// For the key in `string_`, which is usually in the same place on every line.
  Cells& column_for(std::size_t place) {
    std::vector<Cells>& columns = table_.columns;
    if (place < columns.size() && columns[place].name == string_) return columns[place];
    const auto [found, is_new] = numbers_.try_emplace(string_, columns.size());
    return is_new ? table_.add_column(string_, line_) : columns[found->second];
  }

  void take_value(Cells& column) {
    if (skip("\"")) {
      take_string();
      column.add(string_, Mark::string);
      return;
    }
    const std::string_view start = rest_;
    if (rest_.starts_with('[') || rest_.starts_with('{')) {
      pass_nested();
    } else {
      const auto ends = [](char c) { return is_space(c) || c == ',' || c == '}'; };
      rest_ = {std::ranges::find_if(rest_, ends), rest_.end()};
    }
    const std::string_view text = start.substr(0, start.size() - rest_.size());
    if (text.empty()) refuse("a value");
    text == "null" ? column.add("", Mark::missing) : column.add(text);
  }

  void pass_nested() {
    std::string closers;
    do {
      if (rest_.empty()) refuse("the end of a list or an object");
      const char c = rest_[0];
      if ((c == ']' || c == '}') && c != closers.back()) refuse(shown({&closers.back(), 1}));
      pass(1);
      if (c == '"') take_string();
      if (c == '[' || c == '{') closers += c == '[' ? ']' : '}';
      if (c == ']' || c == '}') closers.pop_back();
    } while (!closers.empty());
  }

  /// Into `string_`, from after the opening quote.
  void take_string() {
    string_.clear();
    for (;;) {
      const auto special = [](char c) { return c == '"' || c == '\\' || c == '\n' || c == '\r'; };
      const std::string_view plain(rest_.begin(), std::ranges::find_if(rest_, special));
      string_ += plain;
      rest_.remove_prefix(plain.size());
      if (!rest_.starts_with('\\')) break;
      take_escape();
    }
    if (!rest_.starts_with('"')) refuse("a closing quote");
    rest_.remove_prefix(1);
  }

  void take_escape() {
    constexpr std::string_view kLetters = "\"\\/bfnrt";
    constexpr std::string_view kMeanings = "\"\\/\b\f\n\r\t";
    if (const std::size_t at = rest_.size() < 2 ? kLetters.size() : kLetters.find(rest_[1]);
        at < kLetters.size()) {
      string_ += kMeanings[at];
      rest_.remove_prefix(2);
      return;
    }
    auto code = unit();
    if (!code) refuse(R"(an escape such as \n or \u00e9 (write a backslash as \\))");
    rest_.remove_prefix(6);
    if (const auto low = unit(); *code >> 10U == 0x36 && low && *low >> 10U == 0x37) {
      rest_.remove_prefix(6);
      code = 0x10000 + ((*code & 0x3ffU) << 10U | (*low & 0x3ffU));
    }
    // Half a pair, as in text that was cut between the halves, is no character.
    append_utf8(*code >> 11U == 0x1b ? 0xfffd : *code, string_);
  }

  /// The \uXXXX that comes next.
  [[nodiscard]] std::optional<std::uint32_t> unit() const {
    if (rest_.size() < 6 || !rest_.starts_with("\\u")) return std::nullopt;
    std::uint32_t code = 0;
    const char* const end = &rest_[5] + 1;
    if (std::from_chars(&rest_[2], end, code, 16).ptr != end) return std::nullopt;
    return code;
  }

  [[noreturn]] void refuse(std::string_view expected) const {
    std::string_view rest = rest_;
    const std::string_view found = take_line(rest);
    // A line that is cut short shows only on a later one.
    const std::string later = line_ == row_line_ ? "" : fmt::format(" on line {}", line_);
    refuse_line(row_line_,
                fmt::format("not valid JSON: expected {}, found {}{}", expected,
                            found.empty() ? "the end of the line" : shown(found), later));
  }

  std::string_view rest_;
  std::uint64_t line_ = 1;
  std::uint64_t row_line_ = 1;
  std::string string_;
  std::map<std::string, std::size_t> numbers_;
  Table table_;
};

}  // namespace

bool looks_like_json(std::string_view text) {
  for (text = trimmed(text); starts_comment(text); text = trimmed(text)) take_line(text);
  if (text.starts_with('[')) text = trimmed(text.substr(1));
  return text.starts_with('{');
}

Table read_json_lines(std::string_view text, const Advance& advance) {
  return JsonRows(text).read(advance);
}

}  // namespace stoker
