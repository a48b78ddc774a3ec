#pragma once

// The framing of RecordIO, from dmlc-core. A part is a magic number, a word with the kind of part
// above a 29-bit length, and the data, padded to 4 bytes. The writer cuts a record into parts
// wherever its data has the magic number at a multiple of 4, and drops it there. So an aligned
// magic number always begins a part.

#include <vector>

#include "data/storage/byte_reader.hpp"

namespace stoker::record_framing {

constexpr std::uint32_t kMagic = 0xced7230a;
constexpr std::uint64_t kHeaderBytes = 8;

struct Record {
  /// The size of the data, with the parts joined.
  std::uint64_t size = 0;
  bool in_parts = false;

  /// The offset after its last byte. The next record is at the next multiple of 4.
  std::uint64_t end = 0;
};

/// Reads the record at `offset`, and puts up to `most` of its bytes in `data`. Throws BadData.
Record read(ByteReader& reader, std::uint64_t offset, std::uint64_t most,
            std::vector<std::uint8_t>& data);

/// The first record in [offset, end), or `end`. `offset` is a multiple of 4.
std::uint64_t find_start(ByteReader& reader, std::uint64_t offset, std::uint64_t end);

}  // namespace stoker::record_framing
