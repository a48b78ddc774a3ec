#pragma once

#include <libdeflate.h>

#include <cstdint>

#include "base/tensor/buffer.hpp"

namespace stoker {

/// CRC-32, continued from that of the bytes `before`. States and the cache hold its values, so they
/// must never change.
inline std::uint32_t checksum(Bytes bytes, std::uint32_t before = 0) {
  return bytes.empty() ? before : ::libdeflate_crc32(before, bytes.data(), bytes.size());
}

}  // namespace stoker
