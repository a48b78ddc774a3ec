#pragma once

// The format of a listing, both in the cache and beside the data. Users keep these files, so every
// later release must open version 1. All numbers are little-endian.
//
//   header     "STOKERLS", then 64 bits each: the version, the sizes of the directory and of the
//              arrays, and the CRC-32 of the checksums and the directory together
//   checksums  the CRC-32 of each block of the arrays, padded to 8 bytes
//   directory  whatever the writer gave
//   arrays     from the next multiple of the block size, each padded to 8 bytes
//
// So a listing of any size opens after two reads, and any block can be read and checked by itself.

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "base/tensor/buffer.hpp"
#include "data/storage/progress.hpp"

namespace stoker {

constexpr std::uint64_t kListingBlock = 32 << 10;

/// The arrays of a listing that is to be written. They must outlive it.
class ListingArrays {
 public:
  /// Reads them all, to take their checksums.
  ListingArrays(std::vector<Bytes> arrays, const Advance& advance);

  /// Equal to `ListingFile::id` of the file.
  [[nodiscard]] std::uint64_t id() const;

  void write(Bytes directory, const std::function<void(Bytes)>& sink) const;

 private:
  void in_pieces(const std::function<void(Bytes)>& each) const;

  std::vector<Bytes> arrays_;
  std::uint64_t size_ = 0;
  std::vector<std::uint32_t> checksums_;
};

/// Reads a listing. Throws BadData if it is damaged or is none, and whatever `read` throws.
class ListingFile {
 public:
  /// Fills all of `out` from that offset of the file.
  using Read = std::function<void(std::uint64_t offset, MutableBytes out)>;

  /// The arrays need not be in the file yet.
  ListingFile(Read read, std::uint64_t file_size);
  ListingFile(ListingFile&&) = default;
  ListingFile& operator=(ListingFile&&) = default;
  ~ListingFile() = default;

  /// Tells apart listings whose arrays differ.
  [[nodiscard]] std::uint64_t id() const;

  [[nodiscard]] Bytes directory() const { return directory_; }
  [[nodiscard]] std::uint64_t arrays_offset() const { return arrays_offset_; }
  [[nodiscard]] std::uint64_t arrays_size() const { return arrays_size_; }

  /// All that comes before the arrays, in a copy of this listing that has another directory.
  [[nodiscard]] std::vector<std::uint8_t> front_with(Bytes directory) const;

  /// Where in the file a block's checksum is.
  static std::uint64_t checksum_offset(std::uint64_t block);

  /// Reads and checks whole blocks, from `offset` in the arrays. Only the last block is shorter.
  void read_arrays(std::uint64_t offset, MutableBytes out) const;

 private:
  Read read_;
  std::vector<std::uint8_t> front_;
  std::span<const std::uint32_t> checksums_;
  Bytes directory_;
  std::uint64_t arrays_offset_ = 0;
  std::uint64_t arrays_size_ = 0;
};

}  // namespace stoker
