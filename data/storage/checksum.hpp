#pragma once

#include <libdeflate.h>

#include <cstdint>

#include "base/math/random.hpp"
#include "base/tensor/buffer.hpp"
#include "data/storage/storage.hpp"

namespace stoker {

/// CRC-32, continued from that of the bytes `before`. States and the cache hold its values, so they
/// must never change.
inline std::uint32_t checksum(Bytes bytes, std::uint32_t before = 0) {
  return bytes.empty() ? before : ::libdeflate_crc32(before, bytes.data(), bytes.size());
}

/// The cache's entries are named for it.
inline std::uint64_t hash_of(const FileStamp& stamp) {
  Hash hash = Hash().add(stamp.size).add(static_cast<std::uint64_t>(stamp.modified));
  hash.add(static_cast<std::uint64_t>(stamp.changed));
  return (stamp.tag == 0 ? hash : hash.add(stamp.tag)).value();
}

}  // namespace stoker
