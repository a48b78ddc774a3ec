#include "data/sources/arrays/stored_array.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <utility>

#include "base/system/faults.hpp"
#include "data/codecs/container.hpp"
#include "data/sources/shards/shard_listing.hpp"
#include "data/storage/cache/cache.hpp"

namespace stoker {
namespace {

/// Transposes an array in Fortran order into rows, up to 64 MiB of them at a time.
void write_rows(const StoredArray& array, ByteReader& reader, const Sink& sink) {
  const std::uint64_t rows = array.shape[0];
  const std::size_t item = array.type.bytes();
  const std::uint64_t row = array.row_bytes();
  const std::uint64_t at_once = std::max<std::uint64_t>((std::uint64_t{64} << 20) / row, 1);
  Buffer buffer;
  for (std::uint64_t first = 0; first < rows; first += at_once) {
    const std::uint64_t count = std::min(at_once, rows - first);
    const MutableBytes out = buffer.take(count * row);
    for (std::uint64_t stored = 0; stored < row / item; ++stored) {
      std::uint64_t place = 0;
      std::uint64_t rest = stored;
      for (const std::uint64_t extent : std::span(array.shape).subspan(1)) {
        place = (place * extent) + (rest % extent);
        rest /= extent;
      }
      const Bytes in = reader.at(array.offset + (((stored * rows) + first) * item), count * item);
      for (std::uint64_t i = 0; i < count; ++i) {
        std::memcpy(&out[(i * row) + (place * item)], &in[i * item], item);
      }
    }
    sink(out);
  }
}

}  // namespace

std::int64_t ItemType::integer_in(Bytes item) const {
  const std::uint64_t value =
      number_at(text_of(item), 0, item.size(), big_endian ? std::endian::big : std::endian::little);
  if (name_of(dtype).front() == 'u') return static_cast<std::int64_t>(value);
  const std::uint64_t sign = std::uint64_t{1} << ((8 * size_of(dtype)) - 1);
  return static_cast<std::int64_t>((value ^ sign) - sign);
}

std::optional<ItemType> numpy_type(std::string_view descr) {
  constexpr auto kTypes =
      std::to_array<std::pair<std::string_view, DType>>({{"b1", DType::uint8},
                                                         {"u1", DType::uint8},
                                                         {"i1", DType::int8},
                                                         {"u2", DType::uint16},
                                                         {"i2", DType::int16},
                                                         {"u4", DType::uint32},
                                                         {"i4", DType::int32},
                                                         {"u8", DType::uint64},
                                                         {"i8", DType::int64},
                                                         {"f2", DType::float16},
                                                         {"f4", DType::float32},
                                                         {"f8", DType::float64},
                                                         {"c8", DType::float32},
                                                         {"c16", DType::float64}});
  const bool big_endian = descr.starts_with('>');
  if (descr.find_first_of("<>|=") == 0) descr.remove_prefix(1);
  for (const auto& [name, dtype] : kTypes) {
    if (name == descr) return ItemType{dtype, big_endian, name.front() == 'c'};
  }
  return std::nullopt;
}

void StoredArray::check(ByteReader& reader) const {
  if (shape.empty()) throw BadData("it holds a single number, and no rows");
  if (shape.size() - 1 + (type.complex ? 1 : 0) > Shape::kMaxRank) {
    throw BadData(fmt::format("its rows have more than the limit of {} axes", Shape::kMaxRank));
  }
  std::uint64_t bytes = type.bytes();
  bool overflows = false;
  for (const std::uint64_t extent : std::span(shape).subspan(1)) {
    if (extent == 0) throw BadData("its rows are empty");
    overflows = overflows || extent > INT32_MAX || __builtin_mul_overflow(bytes, extent, &bytes);
  }
  if (overflows || __builtin_mul_overflow(bytes, shape[0], &bytes)) {
    throw BadData("its header gives a shape that is too large");
  }
  if (!reader.holds(offset, bytes)) {
    refuse_cut(reader, fmt::format("array of {} bytes", bytes), offset);
  }
}

std::uint64_t StoredArray::row_bytes() const {
  std::uint64_t bytes = type.bytes();
  for (const std::uint64_t extent : std::span(shape).subspan(1)) bytes *= extent;
  return bytes;
}

Column StoredArray::column(std::string name) const {
  Shape row;
  for (const std::uint64_t extent : std::span(shape).subspan(1)) {
    row.extents.at(row.rank++) = static_cast<std::int32_t>(extent);
  }
  if (type.complex) row.extents.at(row.rank++) = 2;
  return {std::move(name), Column::Kind::tensor, type.dtype, row};
}

RowBlock StoredArray::rows(const DataFile& file, const Limits& limits,
                           const Advance& advance) const {
  if (std::cmp_greater(row_bytes(), limits.sample_bytes)) {
    throw BadData(fmt::format("a row has {} bytes, more than limits.sample_bytes ({})", row_bytes(),
                              limits.sample_bytes));
  }
  RowBlock block{file, shape[0], offset, row_bytes(),
                 type.big_endian ? RowBlock::Form::big_endian : RowBlock::Form::plain};
  const auto long_axes = std::ranges::count_if(shape, [](std::uint64_t n) { return n > 1; });
  if (!fortran_order || long_axes < 2) return block;
  block.file = cached_file(file, "rows1", advance, [&](const Sink& sink, const Advance& working) {
    ByteReader reader(file, working);
    write_rows(*this, reader, sink);
  });
  block.offset = 0;
  return block;
}

void note_bytes_after(const std::string& path, std::uint64_t bytes, Omissions& omissions) {
  if (bytes == 0) return;
  omissions.note(omission::kTrailing,
                 fmt::format("{} has {} more bytes than its header accounts for", path, bytes));
}

std::vector<std::int32_t> StoredArray::labels(ByteReader& reader) const {
  const std::size_t item = type.bytes();
  const std::uint64_t step = fortran_order ? item : row_bytes();
  std::vector<std::int32_t> labels(shape[0]);
  for (std::uint64_t row = 0; row < labels.size(); ++row) {
    const std::int64_t number = type.integer_in(reader.at(offset + (row * step), item));
    labels[row] = as_label(static_cast<double>(number));
  }
  return labels;
}

}  // namespace stoker
