#pragma once

#include <bit>
#include <cstdint>
#include <optional>
#include <string_view>

namespace stoker {

/// The first directory of a TIFF or BigTIFF file, or of an EXIF block, which has the same form.
/// Bytes that are neither have an empty one.
class TiffDirectory {
 public:
  explicit TiffDirectory(std::string_view file);

  struct Entry {
    std::uint64_t tag = 0;
    std::uint64_t type = 0;

    /// Empty if the value runs past the end of the file.
    std::optional<std::string_view> value{};
  };

  static bool has_signature(std::string_view file);

  /// The last entry with this tag and a value.
  [[nodiscard]] std::optional<Entry> find(std::uint64_t tag) const;

  /// The entry's first number, or 0 if it holds no integer of 16 bits or more.
  [[nodiscard]] std::uint64_t integer(const Entry& entry) const;

  /// Whether the file holds the directory, and the values of all tags up to this one.
  [[nodiscard]] bool is_whole_up_to(std::uint64_t tag) const;

 private:
  [[nodiscard]] std::size_t entry_size() const { return 4 + (2 * word_); }
  [[nodiscard]] Entry entry_at(std::size_t at) const;

  std::string_view file_;
  std::endian order_;
  std::size_t word_;  ///< The size of an offset or a count.
  std::string_view entries_;
  bool whole_ = false;
};

}  // namespace stoker
