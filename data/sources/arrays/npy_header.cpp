// NumPy's header: a magic string, a version, a length, and a Python dictionary as text.

#include <fmt/core.h>

#include "base/system/faults.hpp"
#include "base/text/characters.hpp"
#include "base/text/parse.hpp"
#include "data/sources/arrays/stored_array.hpp"

namespace stoker {
namespace {

constexpr std::uint64_t kLongestHeader = 1 << 20;

/// Parses the subset of Python's literals that headers use.
class Literal {
 public:
  explicit Literal(std::string_view text) : whole_(trimmed(text)), rest_(text) {}

  bool skip(std::string_view word) {
    while (!rest_.empty() && is_space(rest_.front())) rest_.remove_prefix(1);
    if (!rest_.starts_with(word)) return false;
    rest_.remove_prefix(word.size());
    return true;
  }

  void expect(std::string_view word) {
    if (!skip(word)) refuse();
  }

  std::string_view string() {
    skip("u");
    const char quote = skip("'") ? '\'' : skip("\"") ? '"' : '\0';
    const std::size_t end = rest_.find(quote);
    if (quote == '\0' || end == std::string_view::npos) refuse();
    const std::string_view text = rest_.substr(0, end);
    rest_.remove_prefix(end + 1);
    return text;
  }

  std::vector<std::uint64_t> tuple() {
    std::vector<std::uint64_t> numbers;
    for (expect("("); !skip(")"); skip(",")) {
      const std::string_view digits = rest_.substr(0, rest_.find_first_not_of("0123456789"));
      const auto number = parse_number<std::uint64_t>(digits);
      if (!number) refuse();
      numbers.push_back(*number);
      rest_.remove_prefix(digits.size());
      skip("L");  // Python 2's long integers.
    }
    return numbers;
  }

  [[noreturn]] void refuse() const { throw BadData("its header is damaged: " + shown(whole_)); }

 private:
  std::string_view whole_;
  std::string_view rest_;
};

ItemType type_in(Literal& literal) {
  if (literal.skip("[")) throw BadData("it is a structured array (save each field as a file)");
  const std::string_view descr = literal.string();
  if (const auto type = numpy_type(descr)) return *type;
  if (descr.find('O') <= 1) {
    throw BadData(
        "it holds pickled Python objects, which are never loaded (save an array of numbers)");
  }
  throw BadData(
      fmt::format("it holds the type {}, and only numbers and booleans are read "
                  "(convert it with astype, or put text in a manifest)",
                  shown(descr)));
}

}  // namespace

StoredArray parse_npy_header(ByteReader& reader) {
  if (reader.head(6) != "\x93NUMPY") refuse_format(reader, "a .npy file");
  if (!reader.holds(0, 12)) refuse_cut(reader, "header", 0);
  const Bytes start = reader.at(0, 12);
  const std::uint8_t version = start[6];
  if (version < 1 || version > 3) {
    throw BadData(fmt::format("it has version {} of the format; 1 to 3 are read", version));
  }
  const std::uint64_t begin = version == 1 ? 10 : 12;
  const std::uint64_t length =
      version == 1 ? load<std::uint16_t>(start, 8) : load<std::uint32_t>(start, 8);
  if (length > kLongestHeader) throw BadData("its header claims more than 1 MiB");
  if (!reader.holds(begin, length)) refuse_cut(reader, "header", 0);

  Literal literal(text_of(reader.at(begin, length)));
  std::optional<ItemType> type;
  std::optional<bool> fortran_order;
  std::optional<std::vector<std::uint64_t>> shape;
  for (literal.expect("{"); !literal.skip("}"); literal.skip(",")) {
    const std::string_view key = literal.string();
    literal.expect(":");
    if (key == "descr") {
      type = type_in(literal);
    } else if (key == "shape") {
      shape = literal.tuple();
    } else if (key == "fortran_order") {
      fortran_order = literal.skip("True");
      if (!*fortran_order) literal.expect("False");
    } else {
      literal.refuse();
    }
  }
  if (!type || !fortran_order || !shape) literal.refuse();
  return {*type, std::move(*shape), *fortran_order, begin + length};
}

StoredArray read_npy_header(ByteReader& reader) {
  StoredArray array = parse_npy_header(reader);
  array.check(reader);
  return array;
}

}  // namespace stoker
