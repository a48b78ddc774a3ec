#pragma once

// A column of cells, as text. Long text is not copied: its cell holds where it lies in its file.

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/system/spill.hpp"
#include "data/storage/byte_reader.hpp"

namespace stoker {

/// A flag for each row of a table. Empty means that none is set.
using RowMask = std::vector<bool>;

/// Where a cell's text lies. It is stored in the place of that text, as 16 bytes of which the first
/// is never found in UTF-8. Stored listings hold these.
struct CellReference {
  enum class Form : std::uint8_t { verbatim, json_escapes, doubled_quotes };

  /// Whether a cell is long, and surely neither a number nor an array. No other is left in its
  /// file.
  static bool suits(std::string_view cell);

  /// Returns nullopt if `stored` is the text itself.
  static std::optional<CellReference> in(std::string_view stored) {
    if (stored.size() != 16 || stored.front() != '\xff') return std::nullopt;
    return unpack(stored);
  }

  /// The cell's text, from the bytes in the file. The result may lie in `room`.
  [[nodiscard]] std::string_view decode(std::string_view written, std::string& room) const;

  std::size_t file = 0;
  std::uint64_t offset = 0;
  std::uint32_t size = 0;
  Form form = Form::verbatim;

 private:
  static CellReference unpack(std::string_view stored);
};

/// Reads referenced cells while a source is listed, fastest in their order. Throws IoFault.
class CellFiles {
 public:
  /// Both must outlive this.
  CellFiles(const std::vector<DataFile>& files, const Advance& advance)
      : files_(files), advance_(advance) {}

  /// The result is valid until the next call.
  std::string_view read(const CellReference& reference);

 private:
  const std::vector<DataFile>& files_;
  const Advance& advance_;
  std::size_t file_ = 0;
  std::optional<ByteReader> reader_;
  std::string room_;
};

/// The cells keep the blanks at their ends until the column's type is known.
struct Cells {
  enum class Mark : std::uint8_t {
    plain,
    quoted,   ///< It stood between quotes, and would have read the same without them.
    escaped,  ///< It stood between quotes, and holds a separator, a quote or a line end.
    string,   ///< A JSON string, which is evidence that its column is not numbers.
    missing,  ///< JSON's null, a key that a line lacks, or a cell past the end of a short row.
    broken,   ///< It has no value, and its text says why.
  };

  /// What one file's writer put around its cells.
  struct Spelling {
    std::size_t first_row = 0;
    std::size_t end_row = 0;

    /// Whether a blank at that end of a plain cell is part of the separator.
    bool blank_before = false;
    bool blank_after = false;

    /// Whether the quotes around a `quoted` cell are part of its text.
    bool keeps_quotes = false;
  };

  void add(std::string_view cell, Mark mark = Mark::plain) {
    text.append(cell);
    ends.push_back(text.size());
    marks.push_back(mark);
  }
  void add(const CellReference& reference, Mark mark);

  [[nodiscard]] std::size_t size() const { return ends.size(); }

  /// A cell's text, or its reference.
  [[nodiscard]] std::string_view stored(std::size_t row) const {
    const std::size_t begin = row == 0 ? 0 : ends[row - 1];
    return {text.data() + begin, ends[row] - begin};
  }

  /// A cell's text. If that had to be read, it is valid until another cell is.
  [[nodiscard]] std::string_view operator[](std::size_t row) const {
    const auto reference = CellReference::in(stored(row));
    return reference ? files->read(*reference) : stored(row);
  }

  /// Enough of a cell to tell what type it is, without reading a file.
  [[nodiscard]] std::string_view gist(std::size_t row) const {
    return marks[row] == Mark::broken       ? ""
           : CellReference::in(stored(row)) ? "some text"
                                            : stored(row);
  }

  /// False if the `gist` of no cell has this character.
  [[nodiscard]] bool may_hold(char c) const {
    return std::string_view(text.data(), text.size()).find(c) != std::string_view::npos;
  }

  /// Applies `spellings`, once the column is known to be text. No row may have been dropped.
  void finish_as_text();

  void drop(const RowMask& rows);

  std::string name;

  /// Null if the column is to hold all its text itself.
  CellFiles* files = nullptr;
  bool has_references = false;

  Spill<char> text{};
  Spill<std::uint64_t> ends{};
  Spill<Mark> marks{};
  std::vector<Spelling> spellings{};
};

/// Erases the items of the rows that are set, from an array that has one for each row.
template <class T>
void drop_rows(Spill<T>& items, const RowMask& rows) {
  if (rows.empty()) return;
  std::size_t kept = 0;
  for (std::size_t row = 0; row < items.size(); ++row) {
    if (!rows[row]) items[kept++] = items[row];
  }
  items.resize(kept);
}

/// The same where a row has any number of items, and `ends` says where each row's end.
template <class T>
void drop_rows(Spill<T>& items, Spill<std::uint64_t>& ends, const RowMask& rows) {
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

}  // namespace stoker
