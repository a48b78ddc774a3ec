#pragma once

#include <cstdint>

#include "base/tensor/buffer.hpp"

namespace stoker {

/// CRC-32. States and the cache hold its values, so they must never change.
std::uint32_t checksum(Bytes bytes);

}  // namespace stoker
