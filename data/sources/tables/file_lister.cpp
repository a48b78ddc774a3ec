#include "data/sources/tables/file_lister.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <ranges>

#include "base/system/faults.hpp"
#include "data/sources/shards/shard_listing.hpp"
#include "data/sources/tables/arrow_module.hpp"
#include "data/sources/tables/chunk.hpp"
#include "data/storage/byte_reader.hpp"
#include "data/storage/cache/cache.hpp"
#include "data/storage/checksum.hpp"

namespace stoker {
namespace {

/// With up to a million files, the rows of all of them can then be counted.
constexpr std::int64_t kMostRowsInFile = std::int64_t{1} << 33;

[[noreturn]] void refuse_table_listing() { throw BadData("its stored listing is damaged"); }

void require_table_format(TableFormat format, ByteReader& reader) {
  const std::string head = reader.head(6);
  const bool is_parquet = head.starts_with("PAR1");
  const bool is_arrow = head == "ARROW1" || head.starts_with("\xff\xff\xff\xff");
  if (head.starts_with("PARE")) throw BadData("it is an encrypted Parquet file");
  if (head.starts_with("FEA1")) throw BadData("it is Feather version 1 (write it as version 2)");
  if (format == TableFormat::arrow) {
    if (is_parquet) throw BadData("it is a Parquet file (use the source parquet)");
    // The streams of Arrow before 0.15 start with no marker, but with a small size.
    if (!is_arrow && (head.size() < 4 || head[3] != 0)) refuse_format(reader, "an Arrow file");
    return;
  }
  if (is_arrow) throw BadData("it is an Arrow file (use the source arrow)");
  if (!is_parquet) refuse_format(reader, "a Parquet file");
  if (text_of(reader.at(reader.size() - 4, 4)) != "PAR1") {
    throw BadData("it has no footer, so it was cut short or is still being written");
  }
}

// States hold this digest, so it must never change. The end of a file has its footer, with the
// sizes and statistics of every chunk.
std::uint64_t digest_of(const StoredFile& file) {
  constexpr std::uint64_t kExcerpts = 8;
  constexpr std::uint64_t kExcerpt = 4 << 10;
  const std::uint64_t size = file.size();
  const std::uint64_t end = size - std::min<std::uint64_t>(size, 64 << 10);
  const auto range = [&](std::uint64_t i) {
    return i < kExcerpts ? std::pair(end / kExcerpts * i, std::min(kExcerpt, end))
                         : std::pair(end, size - end);
  };
  for (std::uint64_t i = 0; i <= kExcerpts; ++i) file.prefetch(range(i).first, range(i).second);
  Hash digest = Hash().add(size);
  Buffer buffer;
  for (std::uint64_t i = 0; i <= kExcerpts; ++i) {
    const MutableBytes bytes = buffer.take(range(i).second);
    file.read(range(i).first, bytes);
    digest.add(checksum(bytes));
  }
  return digest.value();
}

void pack_shape(const Shape& shape, Packer& out) {
  out.array(std::span(shape.extents).first(shape.rank));
}

Shape unpack_shape(Unpacker& in) {
  Shape shape;
  for (const std::int32_t extent : in.array<std::int32_t>()) {
    if (extent < FileLister::kUnseen) refuse_table_listing();
    shape.extents.at(shape.rank++) = extent;
  }
  return shape;
}

void pack_outline(const TableOutline& outline, Packer& out) {
  out.number(outline.leaves.size());
  for (const Leaf& leaf : outline.leaves) {
    out.array(leaf.name);
    out.number(static_cast<std::uint64_t>(leaf.kind));
    out.number(static_cast<std::uint64_t>(leaf.dtype));
    pack_shape(leaf.shape, out);
    out.array(leaf.type);
  }
  out.array(outline.groups);
  out.array(outline.ranges);
  out.array(outline.features);
}

TableOutline unpack_outline(Unpacker& in) {
  TableOutline outline;
  for (std::uint64_t left = in.number(); left > 0; --left) {
    const Leaf& leaf = outline.leaves.emplace_back(
        Leaf{std::string(in.text()), static_cast<Leaf::Kind>(in.number()),
             static_cast<DType>(in.number()), unpack_shape(in), std::string(in.text())});
    if (leaf.kind > Leaf::Kind::unreadable || leaf.dtype > DType::float64) refuse_table_listing();
  }
  const auto groups = in.array<std::int64_t>();
  const auto ranges = in.array<ChunkRange>();
  if (ranges.size() != groups.size() * outline.leaves.size()) refuse_table_listing();
  outline.groups.assign(groups.begin(), groups.end());
  outline.ranges.assign(ranges.begin(), ranges.end());
  outline.features = in.text();
  for (std::int64_t left = kMostRowsInFile; const std::int64_t rows : groups) {
    if (rows < 0 || rows > left) {
      throw BadData(fmt::format("it claims more than the limit of {} rows", kMostRowsInFile));
    }
    left -= rows;
  }
  return outline;
}

template <class Unpack>
auto unpacked(Bytes bytes, const Unpack& unpack) try {
  Unpacker in(bytes);
  return unpack(in);
} catch (const std::out_of_range&) {
  refuse_table_listing();
}

}  // namespace

std::uint64_t most_decoded(std::uint64_t file_size, const Limits& limits) {
  constexpr double kAlwaysAllowed = 256 << 20;
  const double most = static_cast<double>(file_size) * static_cast<double>(limits.inflation);
  return static_cast<std::uint64_t>(std::clamp(most, kAlwaysAllowed, 0x1p60));
}

void narrow_shape(Shape& common, const Shape& other) {
  for (std::size_t axis = 0; axis < common.rank; ++axis) {
    std::int32_t& extent = common.extents[axis];
    const std::int32_t given = other.extents[axis];
    if (given == FileLister::kUnseen || given == extent) continue;
    extent = extent == FileLister::kUnseen ? given : Column::kVaries;
  }
}

Spill<std::uint8_t> FileLister::kept(std::string_view kind, std::string_view leaf,
                                     const std::function<void(Packer&)>& make) {
  return kept_large(kind, leaf, [&](Spill<std::uint8_t>& packed) {
    Packer out;
    make(out);
    packed.append(out.finish());
  });
}

Spill<std::uint8_t> FileLister::kept_large(std::string_view kind, std::string_view leaf,
                                           const std::function<void(Spill<std::uint8_t>&)>& make) {
  const std::string name =
      fmt::format("{}-{}-{:016x}", format_ == TableFormat::parquet ? "parquet" : "arrow", kind,
                  Hash().add(leaf).value());
  return listings_.of_file(file_, name, advance_, [&](const Advance& working) {
    working_ = working;
    prefetched_ = 0;
    Spill<std::uint8_t> packed;
    make(packed);
    return packed;
  });
}

TableFile& FileLister::open() {
  if (!table_) {
    stored_ = open_data(file_);
    table_ = open_table(format_, stored_, working_);
  }
  return *table_;
}

ListedTable FileLister::table() {
  const auto make = [&](Packer& out) {
    ByteReader reader(file_, working_);
    require_table_format(format_, reader);
    pack_outline(open().outline(), out);
    out.number(digest_of(*stored_));
  };
  return unpacked(kept("outline1", "", make),
                  [](Unpacker& in) { return ListedTable{unpack_outline(in), in.number()}; });
}

void FileLister::read(const TableOutline& outline, std::size_t group, std::size_t leaf,
                      const TableFile::TakeCell& take) {
  constexpr std::uint64_t kBytesAhead = 32 << 20;
  constexpr std::size_t kGroupsAhead = 64;
  if (outline.groups[group] == 0) return;
  TableFile& table = open();
  // The range of a chunk in an Arrow stream is its whole batch, with the columns that are not used.
  const std::size_t end = format_ == TableFormat::parquet ? outline.groups.size() : 0;
  std::uint64_t ahead = 0;
  for (std::size_t next = group; next < std::min(end, group + kGroupsAhead) && ahead < kBytesAhead;
       ++next) {
    const ChunkRange range = outline.range(next, leaf);
    ahead += range.size;
    if (next < prefetched_) continue;
    stored_->prefetch(range.offset, range.size);
    prefetched_ = next + 1;
  }
  std::size_t cells = 0;
  table.read({group, leaf, outline.groups[group], outline.range(group, leaf)},
             [&](const Cell& cell) {
               if (++cells % 4096 == 0) working_(0);
               return take(cell);
             });
}

// Returns no bytes if a cell that should lie in the file does not.
std::vector<std::uint8_t> FileLister::make_chunk(const TableOutline& outline, std::size_t group,
                                                 std::size_t leaf, bool copies) {
  std::vector<std::uint8_t> chunk;
  ChunkWriter writer(0, most_decoded(file_.size, limits_),
                     [&](Bytes bytes) { chunk.insert(chunk.end(), bytes.begin(), bytes.end()); });
  bool fits = true;
  read(outline, group, leaf, [&](Cell cell) {
    if (copies) cell.offset.reset();
    fits = copies || cell.offset || cell.bytes.empty() || cell.state != Cell::State::value;
    if (fits) writer.add(cell);
    return fits;
  });
  if (!fits) return {};
  writer.finish();
  return chunk;
}

void FileLister::chunks(const TableOutline& outline, std::size_t leaf, bool copies,
                        const std::function<void(Bytes)>& take) {
  const auto may_be_held = [&](std::size_t group) {
    return copies || outline.range(group, leaf).may_be_verbatim != 0;
  };
  const auto groups = std::views::iota(std::size_t{0}, outline.groups.size());
  if (std::ranges::none_of(groups, may_be_held)) {
    for (std::size_t left = groups.size(); left > 0; --left) take({});
    return;
  }
  const auto make = [&](Spill<std::uint8_t>& out) {
    // Whether an Arrow file is compressed shows only in reading it, and then all of it is.
    bool is_compressed = false;
    for (const std::size_t group : groups) {
      const bool tries = !is_compressed && may_be_held(group);
      const auto chunk =
          tries ? make_chunk(outline, group, leaf, copies) : std::vector<std::uint8_t>();
      if (tries && chunk.empty() && format_ == TableFormat::arrow) is_compressed = true;
      pack_arrays({chunk}, out);
    }
  };
  const std::string_view kind = copies ? "values1" : "places1";
  unpacked(kept_large(kind, outline.leaves[leaf].name, make), [&](Unpacker& in) {
    for (const std::int64_t rows : outline.groups) {
      const Bytes chunk = in.array<std::uint8_t>();
      if (!chunk.empty() && Chunk(chunk).rows() != to_size(rows)) refuse_table_listing();
      take(chunk);
      advance_(0);
    }
  });
}

Spill<std::int32_t> FileLister::lengths(const TableOutline& outline, std::size_t leaf) {
  const auto make = [&](Spill<std::uint8_t>& out) {
    Spill<std::int32_t> found;
    for (std::size_t group = 0; group < outline.groups.size(); ++group) {
      read(outline, group, leaf, [&](const Cell& cell) {
        found.push_back(cell.shape.extents[0]);
        return true;
      });
    }
    pack_arrays({bytes_of(found)}, out);
  };
  return unpacked(kept_large("lengths1", outline.leaves[leaf].name, make), [&](Unpacker& in) {
    const auto found = in.array<std::int32_t>();
    if (std::ssize(found) != outline.rows() ||
        std::ranges::any_of(found, [](std::int32_t length) { return length < 0; })) {
      refuse_table_listing();
    }
    return Spill<std::int32_t>(found);
  });
}

Shape FileLister::common_shape(const TableOutline& outline, std::size_t leaf) {
  const auto make = [&](Packer& out) {
    Shape common = outline.leaves[leaf].shape;
    std::ranges::replace(common.extents, Column::kVaries, kUnseen);
    for (std::size_t group = 0; group < outline.groups.size(); ++group) {
      read(outline, group, leaf, [&](const Cell& cell) {
        if (cell.shape.extents[0] > 0) narrow_shape(common, cell.shape);
        return true;
      });
    }
    pack_shape(common, out);
  };
  return unpacked(kept("shape1", outline.leaves[leaf].name, make), unpack_shape);
}

}  // namespace stoker
