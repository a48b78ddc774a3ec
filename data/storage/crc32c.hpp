#pragma once

#include <cstdint>

#include "base/tensor/buffer.hpp"

namespace stoker {

/// CRC-32C (Castagnoli), the checksum of TFRecord files and of the cache.
std::uint32_t crc32c(Bytes bytes);

}  // namespace stoker
