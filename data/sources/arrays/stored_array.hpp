#pragma once

// An array in a file, as its header describes it. These functions throw BadData or IoFault.

#include <optional>
#include <string_view>
#include <vector>

#include "data/sources/arrays/row_source.hpp"
#include "data/storage/byte_reader.hpp"

namespace stoker {

struct ItemType {
  DType dtype = DType::uint8;
  bool big_endian = false;

  /// Each item is two numbers of `dtype`: the real and imaginary parts.
  bool complex = false;

  [[nodiscard]] std::size_t bytes() const { return size_of(dtype) * (complex ? 2 : 1); }
  [[nodiscard]] bool is_integer() const { return dtype < DType::float16; }

  /// Reads an item of an integer type. A uint64 above INT64_MAX comes out negative.
  [[nodiscard]] std::int64_t integer_in(Bytes item) const;
};

/// From NumPy's notation, such as "<f4".
std::optional<ItemType> numpy_type(std::string_view descr);

struct StoredArray {
  ItemType type;
  std::vector<std::uint64_t> shape;

  /// The first axis varies fastest.
  bool fortran_order = false;
  std::uint64_t offset = 0;

  /// Checks that it has rows that a column can hold, and that the file holds them.
  void check(ByteReader& reader) const;

  // The rest may be called only after `check`.
  [[nodiscard]] std::uint64_t row_bytes() const;

  /// The type of one row. Complex numbers add a last axis of 2.
  [[nodiscard]] Column column(std::string name) const;

  /// An array in Fortran order is copied into the cache in row order, once.
  [[nodiscard]] RowBlock rows(const DataFile& file, const Limits& limits,
                              const Advance& advance) const;

  /// The bytes of the file that follow the array.
  [[nodiscard]] std::uint64_t bytes_after(const ByteReader& reader) const {
    return reader.size() - offset - (shape[0] * row_bytes());
  }

  /// The first integer of each row, as a class.
  [[nodiscard]] std::vector<std::int32_t> labels(ByteReader& reader) const;
};

/// Notes `bytes` after the array in a file, such as a second array that was saved to it.
void note_bytes_after(const std::string& path, std::uint64_t bytes, Omissions& omissions);

/// Accepts any array, even one with no axes or no items, and does not check the file's size.
StoredArray parse_npy_header(ByteReader& reader);

/// Parses the header, and calls `check`.
StoredArray read_npy_header(ByteReader& reader);

}  // namespace stoker
