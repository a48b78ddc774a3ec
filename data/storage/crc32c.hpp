#pragma once

#include <cstdint>

#include "base/tensor/buffer.hpp"

namespace stoker {

/// CRC-32C (Castagnoli), with the processor's instruction where there is one.
std::uint32_t crc32c(Bytes bytes);

/// The same without that instruction.
std::uint32_t portable_crc32c(Bytes bytes);

}  // namespace stoker
