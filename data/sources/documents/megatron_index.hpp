#pragma once

// Megatron's .idx file. It is little-endian, and has no padding:
//
//   "MMIDIDX\0\0" | u64 version | u8 type | u64 S | u64 D + 1
//   int32[S]      the length of each sequence, in tokens
//   int64[S]      its offset in the .bin, in bytes
//   int64[D + 1]  the first sequence of each document, and then S
//   int8[S]       each sequence's mode, only if the data is multimodal
//
// The sequences lie end to end, so the offsets follow from the lengths. Checking that they do finds
// damage. These functions throw BadData or IoFault.

#include <cstdint>
#include <memory>
#include <span>

#include "data/sources/value.hpp"
#include "data/storage/data_file.hpp"
#include "stoker/dtype.hpp"

namespace stoker {

/// What a few small reads tell about an .idx of any size.
struct MegatronHeader {
  static MegatronHeader read(const DataFile& file, const Advance& advance);

  [[nodiscard]] DType dtype() const { return static_cast<DType>(dtype_number); }
  [[nodiscard]] std::uint64_t bin_bytes() const { return tokens * size_of(dtype()); }

  std::uint64_t sequences = 0;
  std::uint64_t documents = 0;
  std::uint64_t tokens = 0;

  /// How many of the first documents begin at sequence 0. A zero for any later one is damage.
  std::uint64_t documents_at_start = 0;

  std::uint32_t dtype_number = 0;
  std::uint32_t has_modes = 0;
};

/// Reads the entries of documents, which are numbered within the file.
class MegatronIndex {
 public:
  MegatronIndex(const MegatronHeader& header, std::shared_ptr<const StoredFile> file)
      : header_(header), file_(std::move(file)) {}

  /// Gives the lengths of consecutive documents, and returns the number of the first one's first
  /// token.
  std::uint64_t read_lengths(std::uint64_t first, std::span<std::int32_t> lengths) const;

  [[nodiscard]] Value sequence_lengths(std::uint64_t document) const;
  [[nodiscard]] Value sequence_modes(std::uint64_t document) const;

 private:
  /// The first sequence of each of `count` documents, and of the one after them.
  [[nodiscard]] std::vector<std::uint64_t> read_bounds(std::uint64_t first,
                                                       std::uint64_t count) const;

  /// The first token of each of `count` sequences, and of the one after them.
  [[nodiscard]] std::vector<std::uint64_t> read_starts(std::uint64_t first,
                                                       std::uint64_t count) const;

  MegatronHeader header_;
  std::shared_ptr<const StoredFile> file_;
};

}  // namespace stoker
