// Cuts objects of JSON into cells, with nlohmann's parser. Strings are decoded. Other values keep
// their text, to be read once their column's type is known.

#include <iterator>
#include <map>
#include <nlohmann/json.hpp>

#include "base/tensor/shape.hpp"
#include "base/text/characters.hpp"
#include "base/text/encoding.hpp"
#include "base/text/text.hpp"
#include "data/sources/manifest/rows/table.hpp"

namespace stoker {
namespace {

bool starts_comment(std::string_view text) {
  return text.starts_with("//") || text.starts_with('#');
}

/// Whether `text` begins with the escape of a surrogate whose second digit is among these.
bool starts_surrogate(std::string_view text, std::string_view digits) {
  return text.size() >= 6 && (text.starts_with("\\ud") || text.starts_with("\\uD")) &&
         digits.find(text[3]) != kNotFound;
}

/// Python writes NaN, Infinity and lone surrogates, which the parser refuses. This returns a copy
/// with valid placeholders of the same length in their place, or nullopt if the text has none.
std::optional<std::string> with_placeholders(std::string_view text, const Advance& advance) {
  std::optional<std::string> copy;
  bool in_string = false;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const auto replace_with = [&](std::string_view other) {
      if (!copy) copy.emplace(text);
      copy->replace(at, other.size(), other);
    };
    if (at % (1U << 20U) == 0) advance(0);
    const char c = text[at];
    if (c == '"' || c == '\n' || c == '\r') {
      in_string = c == '"' && !in_string;
    } else if (c == '\\' && in_string) {
      const std::string_view rest = text.substr(at);
      const bool is_pair =
          starts_surrogate(rest, "89abAB") && starts_surrogate(rest.substr(6), "cdefCDEF");
      if (!is_pair && starts_surrogate(rest, "89abcdefABCDEF")) replace_with("\\ufffd");
      at += is_pair ? 11 : 1;
    } else if (!in_string && (c == 'N' || c == 'I')) {
      if (text.substr(at).starts_with("NaN")) replace_with("0.0");
      if (text.substr(at).starts_with("Infinity")) replace_with("0.000000");
    }
  }
  return copy;
}

/// The parser does not report its position, so this iterator advances a pointer that we own.
struct SharedCursor {
  using iterator_category = std::input_iterator_tag;
  using value_type = char;
  using difference_type = std::ptrdiff_t;
  using pointer = const char*;
  using reference = char;

  char operator*() const { return **place; }
  SharedCursor& operator++() {
    ++*place;
    return *this;
  }
  bool operator==(const SharedCursor& other) const { return *place == *other.place; }

  const char** place;
};

/// Apart from `read`, the public functions are the parser's SAX callbacks.
class JsonRows {
 public:
  /// `parsed` is `text` with its placeholders.
  JsonRows(std::string_view text, std::string_view parsed)
      : text_(text),
        begin_(std::to_address(parsed.begin())),
        at_(begin_),
        end_(begin_ + parsed.size()) {
    table_.text_bytes = text.size();
  }

  Table read(const Advance& advance) {
    const bool in_list = skip('[');
    while (in_list ? !skip(']') : skip_ignored()) {
      row_line_ = line();
      if (!rest().starts_with('{')) refuse_here(in_list ? R"(an object or "]")" : "an object");
      place_ = 0;
      nlohmann::json::sax_parse(SharedCursor{&at_}, SharedCursor{&end_}, this,
                                nlohmann::json::input_format_t::json, /*strict=*/false);
      table_.end_row(row_line_);
      skip(',');
      if (table_.lines.size() % 256 == 0) advance(0);
    }
    if (skip_ignored()) refuse_here("the end of the file");
    return std::move(table_);
  }

  bool key(const std::string& name) {
    if (depth_ > 1) return true;
    column_ = &column_for(name);
    if (column_->size() > table_.lines.size()) {
      refuse_line(line(), fmt::format("the key {} appears twice", shown(name)));
    }
    after_key_ = offset();
    return true;
  }

  bool string(const std::string& value) {
    if (depth_ == 1) column_->add(value, Cells::Mark::string);
    return true;
  }
  bool null() {
    if (depth_ == 1) column_->add("", Cells::Mark::missing);
    return true;
  }
  bool boolean(bool /*value*/) { return end_value(offset()); }

  // The parser has read one character past a number.
  bool number_integer(std::int64_t /*value*/) { return end_number(); }
  bool number_unsigned(std::uint64_t /*value*/) { return end_number(); }
  bool number_float(double /*value*/, const std::string& /*text*/) { return end_number(); }

  bool start_object(std::size_t /*size*/) { return ++depth_ > 0; }
  bool start_array(std::size_t /*size*/) { return ++depth_ > 0; }
  bool end_object() { return end_nested(); }
  bool end_array() { return end_nested(); }
  static bool binary(const nlohmann::json::binary_t& /*value*/) { return true; }

  bool parse_error(std::size_t /*at*/, const std::string& /*token*/, const std::exception& error) {
    // The parser's own line and column count from the object's start.
    std::string_view message = error.what();
    const std::size_t cause = message.find(" - ");
    message.remove_prefix(cause == kNotFound ? message.find("] ") + 2 : cause + 3);
    at_ = std::max(at_ - 1, begin_ + counted_);
    // A truncated line is noticed only on a later line, so name both.
    const std::string later = line() == row_line_ ? "" : fmt::format(" on line {}", line());
    refuse_line(row_line_, fmt::format("not valid JSON{}: {:.200}", later, message));
  }

 private:
  [[nodiscard]] std::size_t offset() const { return to_size(at_ - begin_); }
  [[nodiscard]] std::string_view rest() const { return text_.substr(offset()); }

  /// The line that the cursor is on.
  std::uint64_t line() {
    for (; counted_ < offset(); ++counted_) {
      const char c = text_[counted_];
      if (c == '\n' || (c == '\r' && !text_.substr(counted_).starts_with("\r\n"))) ++line_;
    }
    return line_;
  }

  /// Skips blanks, comments, and the byte-order marks of concatenated files. False at the end.
  bool skip_ignored() {
    for (std::string_view text = rest(); !text.empty(); text = rest()) {
      if (starts_comment(text)) {
        at_ += take_line(text).size();
      } else if (text.starts_with(kUtf8Mark)) {
        at_ += kUtf8Mark.size();
      } else if (is_space(text.front())) {
        ++at_;
      } else {
        return true;
      }
    }
    return false;
  }

  bool skip(char c) {
    if (!skip_ignored() || *at_ != c) return false;
    ++at_;
    return true;
  }

  /// A key is usually in the same place on every line.
  Cells& column_for(const std::string& name) {
    std::vector<Cells>& columns = table_.columns;
    const std::size_t place = place_++;
    if (place < columns.size() && columns[place].name == name) return columns[place];
    const auto [found, is_new] = numbers_.try_emplace(name, columns.size());
    return is_new ? table_.add_column(name, line()) : columns[found->second];
  }

  bool end_number() { return end_value(offset() - 1); }

  bool end_nested() {
    --depth_;
    return end_value(offset());
  }

  bool end_value(std::size_t end) {
    if (depth_ != 1) return true;
    const std::string_view colon_and_value = text_.substr(after_key_, end - after_key_);
    column_->add(trimmed(colon_and_value.substr(colon_and_value.find(':') + 1)));
    return true;
  }

  [[noreturn]] void refuse_here(std::string_view expected) {
    std::string_view text = rest();
    const std::string found = text.empty() ? "the end of the file" : shown(take_line(text));
    refuse_line(line(), fmt::format("not valid JSON: expected {}, found {}", expected, found));
  }

  std::string_view text_;
  const char* begin_;
  const char* at_;
  const char* end_;

  /// The line of the byte at `counted_`.
  std::uint64_t line_ = 1;
  std::size_t counted_ = 0;

  std::uint64_t row_line_ = 1;
  std::size_t depth_ = 0;
  std::size_t place_ = 0;
  std::size_t after_key_ = 0;
  Cells* column_ = nullptr;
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
  const std::optional<std::string> parsed = with_placeholders(text, advance);
  return JsonRows(text, parsed ? std::string_view(*parsed) : text).read(advance);
}

}  // namespace stoker
