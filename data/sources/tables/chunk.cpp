#include "data/sources/tables/chunk.hpp"

#include "base/system/faults.hpp"
#include "base/text/text.hpp"

namespace stoker {
namespace {

/// Small cells are gathered up to this size, so that the sink is not called for each.
constexpr std::size_t kGathered = 256 << 10;

[[noreturn]] void refuse_chunk() { throw BadData("the listing of its cells is damaged"); }

}  // namespace

void ChunkWriter::add(const Cell& cell) {
  if (cell.state == Cell::State::null) {
    add_place({});
    return;
  }
  const bool is_bad = cell.state == Cell::State::bad;
  const Bytes extents = bytes_of(std::span(cell.shape.extents).first(is_bad ? 0 : shape_rank_));
  if (extents.size() + cell.bytes.size() > UINT32_MAX) {
    add({Cell::State::bad, bytes_of(std::string_view("4 GiB or more, which is past the limit"))});
    return;
  }
  const auto size = static_cast<std::uint32_t>(extents.size() + cell.bytes.size());
  if (cell.offset && extents.empty()) {
    add_place({*cell.offset, size, CellPlace::in_file});
    return;
  }
  add_place({size_, size, is_bad ? CellPlace::bad : CellPlace::in_chunk});
  write(extents);
  write(cell.bytes);
}

void ChunkWriter::add_place(CellPlace place) {
  const std::uint64_t row = trailer_.rows++;
  if (row == 0) trailer_.first = place;
  if (row == 1 && place.offset >= trailer_.first.offset) {
    trailer_.stride = place.offset - trailer_.first.offset;
  }
  if (places_.empty() && place == trailer_.evenly_spaced(row)) return;
  require_room(trailer_.rows * sizeof place);
  while (places_.size() < row) places_.push_back(trailer_.evenly_spaced(places_.size()));
  places_.push_back(place);
}

void ChunkWriter::write(Bytes bytes) {
  size_ += bytes.size();
  require_room(size_);
  if (pending_.size() + bytes.size() > kGathered) {
    sink_(pending_);
    pending_.clear();
  }
  if (bytes.size() > kGathered) {
    sink_(bytes);
  } else {
    pending_.insert(pending_.end(), bytes.begin(), bytes.end());
  }
}

void ChunkWriter::require_room(std::uint64_t bytes) const {
  if (bytes <= most_) return;
  throw BadData(
      fmt::format("a column of one row group decodes to more than {} (raise "
                  "limits.inflation, or write smaller row groups)",
                  format_bytes(most_)));
}

void ChunkWriter::finish() {
  if (!places_.empty()) trailer_.stride = ChunkTrailer::kListed;
  write(bytes_of(places_));
  write(bytes_of(std::span(&trailer_, 1)));
  sink_(pending_);
}

std::vector<std::uint8_t> constant_chunk(const Cell& cell, std::int64_t rows) {
  ChunkTrailer trailer{to_size(rows)};
  if (cell.state != Cell::State::null) {
    trailer.first = {0, static_cast<std::uint32_t>(cell.bytes.size()),
                     cell.state == Cell::State::bad ? CellPlace::bad : CellPlace::in_chunk};
  }
  std::vector<std::uint8_t> bytes(cell.bytes.size() + sizeof trailer);
  copy_bytes(bytes_of(std::span(&trailer, 1)), copy_bytes(cell.bytes, bytes.data()));
  return bytes;
}

template <class T>
T Chunk::item_at(std::uint64_t offset) const {
  T item;
  value(offset, sizeof item).read({reinterpret_cast<std::uint8_t*>(&item), sizeof item});
  return item;
}

Chunk::Chunk(std::uint64_t size, Fetch fetch)
    : size_(size),
      fetch_(std::move(fetch)),
      trailer_(item_at<ChunkTrailer>(size_ - sizeof(ChunkTrailer))) {}

Chunk::Chunk(std::uint64_t size, const std::shared_ptr<const StoredFile>& file)
    : Chunk(size, [file](std::uint64_t offset, std::uint64_t count) {
        return Value(file, offset, count);
      }) {
  file_ = file.get();
}

Chunk::Chunk(Bytes memory)
    : Chunk(memory.size(), [memory](std::uint64_t offset, std::uint64_t size) {
        return Value(memory.subspan(offset, size));
      }) {}

CellPlace Chunk::place_of(std::uint64_t row) const {
  if (row >= rows()) refuse_chunk();
  if (trailer_.stride != ChunkTrailer::kListed) return trailer_.evenly_spaced(row);
  return item_at<CellPlace>(size_ - sizeof trailer_ - ((rows() - row) * sizeof(CellPlace)));
}

Value Chunk::value(std::uint64_t offset, std::uint64_t size) const {
  if (offset > size_ || size > size_ - offset) refuse_chunk();
  return fetch_(offset, size);
}

}  // namespace stoker
