#pragma once

// A chunk's cells, in a form in which any one can be found at once. The index and the cache both
// hold this form:
//
//   the bytes of the cells that do not lie verbatim in the table's file
//   a `CellPlace` for each row, unless the places are evenly spaced
//   a trailer
//
// A cell whose shape does not follow from its size starts with its extents, as int32.

#include <cstdint>
#include <functional>
#include <vector>

#include "data/sources/tables/table_file.hpp"
#include "data/sources/value.hpp"
#include "data/storage/storage.hpp"

namespace stoker {

struct CellPlace {
  /// The bytes of a `bad` cell are in the chunk, and say what is wrong with it.
  enum Where : std::uint32_t { in_chunk, in_file, null, bad };

  std::uint64_t offset = 0;
  std::uint32_t size = 0;
  Where where = null;

  friend bool operator==(const CellPlace&, const CellPlace&) = default;
};

struct ChunkTrailer {
  /// The `stride` of a chunk that lists its places.
  static constexpr std::uint64_t kListed = UINT64_MAX;

  std::uint64_t rows = 0;
  CellPlace first{};
  std::uint64_t stride = 0;

  [[nodiscard]] CellPlace evenly_spaced(std::uint64_t row) const {
    return {first.offset + (row * stride), first.size, first.where};
  }
};

class ChunkWriter {
 public:
  /// `shape_rank` is the number of extents to store with each cell, or 0. `sink` gets the chunk's
  /// bytes in order. More than `most` of them throw BadData.
  ChunkWriter(std::size_t shape_rank, std::uint64_t most, std::function<void(Bytes)> sink)
      : shape_rank_(shape_rank), most_(most), sink_(std::move(sink)) {}

  void add(const Cell& cell);
  void finish();

 private:
  void add_place(CellPlace place);
  void write(Bytes bytes);
  void require_room(std::uint64_t bytes) const;

  std::size_t shape_rank_;
  std::uint64_t most_;
  std::function<void(Bytes)> sink_;
  std::vector<std::uint8_t> pending_;
  std::uint64_t size_ = 0;
  ChunkTrailer trailer_;
  std::vector<CellPlace> places_;
};

/// The bytes of a chunk in which every row has the same cell.
std::vector<std::uint8_t> constant_chunk(const Cell& cell, std::int64_t rows);

/// Reads a chunk. Throws BadData if it is malformed, and IoFault.
class Chunk {
 public:
  /// Gives a range of the chunk's bytes, from wherever they are kept.
  using Fetch = std::function<Value(std::uint64_t offset, std::uint64_t size)>;

  Chunk(std::uint64_t size, Fetch fetch);
  Chunk(std::uint64_t size, const std::shared_ptr<const StoredFile>& file);

  /// The memory must outlive it.
  explicit Chunk(Bytes memory);

  [[nodiscard]] std::uint64_t rows() const { return trailer_.rows; }

  /// Whether it is in a file, and a read of that has failed.
  [[nodiscard]] bool failed() const { return file_ != nullptr && file_->failed(); }

  [[nodiscard]] CellPlace place_of(std::uint64_t row) const;

  /// Some of the chunk's own bytes.
  [[nodiscard]] Value value(std::uint64_t offset, std::uint64_t size) const;

 private:
  template <class T>
  [[nodiscard]] T item_at(std::uint64_t offset) const;

  std::uint64_t size_;
  Fetch fetch_;
  ChunkTrailer trailer_;
  const StoredFile* file_ = nullptr;
};

}  // namespace stoker
