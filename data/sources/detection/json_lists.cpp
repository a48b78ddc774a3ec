#include "data/sources/detection/json_lists.hpp"

#include <algorithm>
#include <string>
#include <vector>

#include "base/system/faults.hpp"
#include "base/tensor/packing.hpp"
#include "base/text/characters.hpp"
#include "base/text/encoding.hpp"
#include "base/text/text.hpp"

namespace stoker::detection {
namespace {

constexpr std::size_t kJsonPart = 64 << 10;
constexpr std::size_t kLargestJsonValue = 256 << 20;

/// A mistake this near the end of the text may be only a word or an escape that is cut in two.
constexpr std::size_t kLongestJsonWord = 16;

class JsonLists {
 public:
  explicit JsonLists(ByteReader& file)
      : file_(file),
        encoding_(declared_encoding(file.head(4))),
        decoder_("UTF-8", encoding_.c_str()) {}

  void read(const TakeListed& take) {
    extend();
    if (rest_.starts_with(kUtf8Mark)) rest_.remove_prefix(kUtf8Mark.size());
    if (next() == '[') throw BadData("it is a list, as a model's results are, and not an object");
    if (!skip('{')) refuse_format(file_, "a JSON object");
    for (bool is_first = true; goes_on('}', is_first); is_first = false) {
      if (next() != '"') refuse_syntax("a key in quotes");
      const std::string key(take_value().written);
      if (!skip(':')) refuse_syntax(R"(":")");
      skip('[') ? read_list(key, take) : void(take_value());
    }
    next();
    if (!rest_.empty()) refuse_syntax("the end of the file");
  }

 private:
  void read_list(const std::string& key, const TakeListed& take) {
    for (std::size_t item = 0; goes_on(']', item == 0); ++item) {
      if (next() != '{') {
        take_value();
        continue;
      }
      scan([&] { return scanned_.read(rest_); });
      try {
        take(key, scanned_);
      } catch (const BadData& fault) {
        throw BadData(fmt::format("{}[{}]: {}", key, item, fault.what()));
      }
    }
  }

  bool goes_on(char closer, bool is_first) {
    if (skip(closer)) return false;
    if (!is_first && !skip(',')) refuse_syntax(fmt::format(R"("," or "{}")", closer));
    return true;
  }

  JsonText take_value() {
    JsonText value;
    scan([&] { return scanned_.read_value(rest_, value); });
    return value;
  }

  template <class Read>
  void scan(const Read& read_some) {
    bool is_valid = read_some();
    while (rest_.size() - scanned_.size < kLongestJsonWord && extend()) is_valid = read_some();
    rest_.remove_prefix(scanned_.size);
    line_ += scanned_.breaks;
    if (!is_valid) refuse_syntax(scanned_.expected);
  }

  /// Skips blanks, and returns the next character, or 0 at the end.
  char next() {
    for (; !rest_.empty() || extend(); rest_.remove_prefix(1)) {
      if (!is_space(rest_.front())) return rest_.front();
      if (rest_.front() == '\n') ++line_;
    }
    return '\0';
  }

  bool skip(char c) {
    if (next() != c) return false;
    rest_.remove_prefix(1);
    return true;
  }

  /// Adds to `rest_`, and returns false if the file has no more. The text at least doubles, since a
  /// value that was cut short is scanned again from its start.
  bool extend() {
    if (offset_ == file_.size()) return false;
    if (rest_.size() > kLargestJsonValue) {
      throw BadData(fmt::format("a value on line {} is longer than the limit of {}", line_,
                                format_bytes(kLargestJsonValue)));
    }
    text_.erase(0, text_.size() - rest_.size());
    for (const std::size_t had = text_.size(); text_.size() <= 2 * had && offset_ < file_.size();) {
      append_part();
    }
    rest_ = text_;
    return true;
  }

  void append_part() {
    std::string_view bytes = text_of(file_.some(offset_, kJsonPart));
    const std::size_t offered = bytes.size();
    if (encoding_ == "UTF-8") {
      text_ += bytes;
      offset_ += offered;
      return;
    }
    std::vector<char> room(2 * kJsonPart);
    if (decoder_) text_ += decoder_.convert(bytes, room);
    if (bytes.size() == offered) {
      throw BadData(fmt::format("it is not {} at byte {}", encoding_, offset_));
    }
    offset_ += offered - bytes.size();
  }

  [[noreturn]] void refuse_syntax(std::string_view expected) {
    if (rest_.empty()) throw BadData("its JSON is cut short (copy or download it again)");
    throw BadData(fmt::format("line {} is not valid JSON: expected {}, found {}", line_, expected,
                              shown(take_line(rest_))));
  }

  ByteReader& file_;
  std::string encoding_;
  Iconv decoder_;
  std::uint64_t offset_ = 0;
  std::string text_;
  std::string_view rest_;  ///< The end of `text_`.
  std::uint64_t line_ = 1;
  JsonObject scanned_;
};

}  // namespace

void read_json_lists(ByteReader& file, const TakeListed& take) { JsonLists(file).read(take); }

}  // namespace stoker::detection
