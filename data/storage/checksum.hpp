#pragma once

#include <zlib.h>

#include <cstdint>

#include "base/tensor/buffer.hpp"

namespace stoker {

/// CRC-32. States and the cache hold its values, so they must never change.
inline std::uint32_t checksum(Bytes bytes) {
  return static_cast<std::uint32_t>(::crc32_z(0, bytes.data(), bytes.size()));
}

}  // namespace stoker
