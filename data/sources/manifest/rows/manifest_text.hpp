#pragma once

#include <string>
#include <string_view>

#include "base/text/encoding.hpp"
#include "data/sources/manifest/rows/table.hpp"

namespace stoker {

/// Gives a manifest's text a part at a time: whole lines of UTF-8, with no zero byte. Throws
/// BadData, IoFault or PipelineError.
class ManifestText {
 public:
  /// `number` is the file's place among the source's.
  ManifestText(const DataFile& file, std::size_t number, const ManifestReading& reading);

  /// Adds lines to `rest`, which is empty or the end of what the last call left in it. Any other
  /// view of the text becomes invalid. Returns false if there are no more.
  bool extend(std::string_view& rest);

  /// False once `extend` is sure to add nothing.
  [[nodiscard]] bool may_extend() const { return !has_ended_; }

  /// Adds a cell, which stands in this text as `written`. If it can, it adds only a reference.
  void add_cell(Cells& cells, std::string_view cell, Cells::Mark mark, std::string_view written,
                CellReference::Form form) const;

 private:
  /// Appends the next part of the file to `text_`.
  void decode_part();
  void remove_zeros(std::size_t first);
  [[nodiscard]] std::uint64_t line_at(std::size_t offset) const;

  const ManifestReading& reading_;
  std::size_t number_;
  ByteReader reader_;
  std::string encoding_;
  bool is_utf8_;
  Iconv decoder_;
  std::uint64_t decoded_ = 0;  ///< Bytes of the file.
  bool has_ended_ = false;

  Spill<char> text_;
  std::size_t given_ = 0;  ///< What follows in `text_` is not a whole line yet.

  // What came before `text_`.
  std::uint64_t earlier_bytes_ = 0;
  std::uint64_t earlier_feeds_ = 0;
  std::uint64_t earlier_returns_ = 0;
};

}  // namespace stoker
